#include "screen.hpp"

#include "text.hpp"

#include <poll.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

namespace cli {

bool Screen::is_available() {
    return isatty(STDIN_FILENO) != 0 && output_is_terminal();
}

void Screen::take() {
    tcgetattr(STDIN_FILENO, &saved_);
    termios keys = saved_;
    keys.c_lflag &= ~static_cast<tcflag_t>(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    tcsetattr(STDIN_FILENO, TCSANOW, &keys);
    // The alternate screen, without a cursor, and without wrapping for wide characters.
    print("\x1b[?1049h\x1b[?25l\x1b[?7l");
}

void Screen::give_back() {
    std::fputs("\x1b[?7h\x1b[?25h\x1b[?1049l", stdout);
    std::fflush(stdout);
    tcsetattr(STDIN_FILENO, TCSAFLUSH, &saved_);
}

Screen::Size Screen::size() {
    winsize window{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) != 0 || window.ws_row == 0 || window.ws_col == 0)
        return {24, 80};
    return {window.ws_row, window.ws_col};
}

void Screen::draw(const std::vector<std::string> &lines) {
    print("\x1b[H\x1b[K" + join(lines, "\r\n\x1b[K"));
}

int Screen::wait(const cgp::Deadline &deadline) {
    pollfd sources[] = {{STDIN_FILENO, POLLIN, 0}, {signals_.descriptor(), POLLIN, 0}};
    poll(sources, std::size(sources), deadline.remaining_ms());
    if (const auto info = signals_.next()) {
        if (info->ssi_signo == SIGTSTP) {
            give_back();
            take_default_action(SIGTSTP);
            take();
        }
        return asks_to_end(info->ssi_signo) ? quit : no_key;
    }
    if (sources[0].revents == 0)
        return no_key;
    unsigned char key = 0;
    return read(STDIN_FILENO, &key, 1) == 1 ? key : quit;
}

} // namespace cli
