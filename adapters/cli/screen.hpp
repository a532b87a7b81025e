// The whole terminal, for as long as the object lives.
#pragma once

#include "base/deadline.hpp"
#include "signals.hpp"

#include <termios.h>

#include <string>
#include <vector>

namespace cli {

class Screen {
public:
    // Whether input and output are a terminal that can be drawn on.
    static bool is_available();

    Screen() { take(); }
    Screen(const Screen &) = delete;
    Screen &operator=(const Screen &) = delete;
    ~Screen() { give_back(); }

    struct Size {
        size_t rows;
        size_t columns;
    };
    static Size size();
    // The lines must fill it exactly.
    static void draw(const std::vector<std::string> &lines);

    static constexpr int no_key = -1;
    static constexpr int quit = -2;
    // A key, or one of the two above.
    int wait(const cgp::Deadline &deadline);

private:
    void take();
    void give_back();

    Signals signals_;
    termios saved_{};
};

} // namespace cli
