#include "arguments.hpp"
#include "text.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <exception>

namespace {

// Otherwise a cgroup file could become descriptor 2 and receive our messages. The stand-ins close
// on exec, so a command still finds its descriptors closed.
void occupy_closed_standard_descriptors() {
    for (int descriptor = STDIN_FILENO; descriptor <= STDERR_FILENO; ++descriptor)
        if (fcntl(descriptor, F_GETFD) < 0)
            open("/dev/null", O_RDONLY | O_CLOEXEC);
}

} // namespace

int main(int argc, char **argv) {
    occupy_closed_standard_descriptors();
    cli::Arguments arguments;
    try {
        if (const auto status = cli::parse_arguments({argv + 1, argv + argc}, arguments))
            return *status;
        return arguments.action(arguments);
    } catch (const std::exception &error) {
        cli::tell(error.what());
        return arguments.failure_status;
    }
}
