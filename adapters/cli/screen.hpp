// The whole terminal, for as long as the object lives.
#pragma once

#include "signals.hpp"

#include <termios.h>

#include <chrono>
#include <string>
#include <vector>

namespace cli {

class Screen {
public:
    // Whether input and output are a terminal that can be drawn on.
    static bool is_available();

    Screen();
    Screen(const Screen &) = delete;
    Screen &operator=(const Screen &) = delete;
    ~Screen();

    struct Size {
        size_t rows;
        size_t columns;
    };
    static Size size();
    // The lines must fill it exactly.
    static void draw(const std::vector<std::string> &lines);

    static constexpr int timed_out = -1;
    static constexpr int redraw = -2;
    static constexpr int quit = -3;
    // A key, or one of the three above.
    int wait(std::chrono::steady_clock::time_point deadline);

private:
    void take();
    void give_back();

    Signals signals_;
    termios saved_{};
};

} // namespace cli
