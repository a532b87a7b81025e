// Signals, taken from a descriptor instead of by handlers.
#pragma once

#include "common/files.hpp"

#include <sys/signalfd.h>

#include <csignal>
#include <optional>
#include <string>

namespace cli {

// Holds back every signal but faults and the terminal's TTIN and TTOU, for the rest of the
// program's life, so that none ends it before it has cleaned up.
class Signals {
public:
    Signals();
    int descriptor() const { return descriptor_.get(); }
    std::optional<signalfd_siginfo> next();

private:
    adapter::Descriptor descriptor_;
};

// HUP, INT, QUIT or TERM, unless the caller ignores it, as nohup does.
bool asks_to_end(uint32_t signal_number);
// Stops as SIGTSTP would have, and returns once continued.
void stop_self();

// "TERM", "SIGTERM", "term" or "15".
int signal_from_text(const std::string &text);
// "SIGTERM", or "signal 40".
std::string signal_name(int signal_number);

} // namespace cli
