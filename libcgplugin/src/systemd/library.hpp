// libsystemd, loaded at its first use. Most processes never talk to systemd, and one as short as a
// PBS hook would spend longer on loading it and its dependencies than on its work.
#pragma once

#ifdef CGP_HAVE_SYSTEMD

#include <systemd/sd-bus.h>

namespace cgp::systemd {

// Throws if libsystemd or the function is missing.
void *find_function(const char *name);

// NOLINTBEGIN(bugprone-macro-parentheses): the argument names a member
#define CGP_SD_BUS(name)                                                                           \
    decltype(&sd_bus_##name) name =                                                                \
        reinterpret_cast<decltype(&sd_bus_##name)>(find_function("sd_bus_" #name))
// NOLINTEND(bugprone-macro-parentheses)

struct SdBus {
    CGP_SD_BUS(call);
    CGP_SD_BUS(close);
    CGP_SD_BUS(error_free);
    CGP_SD_BUS(error_has_name);
    CGP_SD_BUS(get_fd);
    CGP_SD_BUS(match_signal_async);
    CGP_SD_BUS(message_append);
    CGP_SD_BUS(message_close_container);
    CGP_SD_BUS(message_enter_container);
    CGP_SD_BUS(message_get_member);
    CGP_SD_BUS(message_new_method_call);
    CGP_SD_BUS(message_open_container);
    CGP_SD_BUS(message_read);
    CGP_SD_BUS(message_unref);
    CGP_SD_BUS(open_system);
    CGP_SD_BUS(open_user);
    CGP_SD_BUS(path_decode);
    CGP_SD_BUS(path_encode);
    CGP_SD_BUS(process);
    CGP_SD_BUS(slot_unref);
    CGP_SD_BUS(unref);
    CGP_SD_BUS(wait);
};

#undef CGP_SD_BUS

// Once it has returned, it never throws.
const SdBus &sd();

} // namespace cgp::systemd

#endif
