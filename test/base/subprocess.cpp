#include "base/subprocess.hpp"

#include "catch.hpp"

#include <cerrno>
#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

using namespace std::chrono_literals;

namespace {

cgp::Completion shell(const std::string &script, std::string_view input = "") {
    return cgp::run_program({{"sh", "-c", script}, 60s, 1 << 20, input});
}

} // namespace

TEST_CASE("a program gets its input, and gives its output, errors and status") {
    const auto done = shell("cat; echo oops >&2; exit 3", std::string(300000, 'x'));
    CHECK(done.output == std::string(300000, 'x'));
    CHECK(done.errors == "oops\n");
    CHECK(WEXITSTATUS(done.status.value()) == 3);
    CHECK(cgp::run_program({{"/no/such/program"}, 60s}).start_errno == ENOENT);
}

TEST_CASE("a program inherits none of the host's descriptors") {
    const int held = open("/dev/null", O_RDONLY);
    const int high = fcntl(held, F_DUPFD, 100);
    CHECK(shell("test -e /proc/$$/fd/" + std::to_string(high) + " || echo closed").output ==
          "closed\n");
    close(high);
    close(held);
}

TEST_CASE("a program is given up on for its time or its output") {
    CHECK_FALSE(cgp::run_program({{"sleep", "600"}, 50ms}).ended);
    const auto flood = shell("yes");
    CHECK_FALSE(flood.ended);
    CHECK(flood.output.size() > 1U << 20);
}
