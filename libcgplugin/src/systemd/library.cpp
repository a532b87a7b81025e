#include "systemd/library.hpp"

#ifdef CGP_HAVE_SYSTEMD

#include "model/error.hpp"

#include <fmt/format.h>

#include <dlfcn.h>

namespace cgp::systemd {
namespace {

void *found(void *address) {
    if (address != nullptr)
        return address;
    const char *cause = ::dlerror();
    throw Error(CGP_E_UNSUPPORTED,
                fmt::format("cannot load libsystemd: {}", cause != nullptr ? cause : "no reason"),
                "install libsystemd 237 or later, or name a path as the root");
}

} // namespace

void *find_function(const char *name) {
    static void *const library = found(::dlopen("libsystemd.so.0", RTLD_NOW | RTLD_LOCAL));
    return found(::dlsym(library, name));
}

const SdBus &sd() {
    static const SdBus functions;
    return functions;
}

} // namespace cgp::systemd

#endif
