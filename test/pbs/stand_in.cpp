// A library that does no cgroup work. The benchmark calls it as the least that a hook with a C++
// library can cost; the replay suite has it fail in the ways that the hook must survive.
#include <sys/resource.h>
#include <unistd.h>

#include <cstdlib>
#include <string>

namespace {

std::string fault() {
    const char *name = std::getenv("CGP_TEST_FAULT");
    return name ? name : "";
}

__attribute__((constructor)) void on_load() {
    if (fault() == "crash on load")
        std::abort();
}

} // namespace

extern "C" __attribute__((visibility("default"))) int cgp_pbs_event(const char * /*event*/,
                                                                    int /*size*/, int reply_fd) {
    const std::string accept = std::string("accept").append(4, '\0');
    if (fault() == "crash")
        std::abort();
    if (fault() == "exit")
        _exit(0);
    if (fault() == "half an answer")
        return static_cast<int>(write(reply_fd, accept.data(), accept.size() - 2));
    if (fault() == "accept and do nothing")
        return static_cast<int>(write(reply_fd, accept.data(), accept.size()));
    if (fault() == "tell the limit") {
        rlimit limit{};
        getrlimit(RLIMIT_AS, &limit);
        const std::string reply = std::string("reject").append(3, '\0') + "address space " +
                                  std::to_string(limit.rlim_cur) + '\0';
        return static_cast<int>(write(reply_fd, reply.data(), reply.size()));
    }
    return 0;
}
