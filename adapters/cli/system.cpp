#include "system.hpp"

#include "base/files.hpp"
#include "text.hpp"

#include <pwd.h>
#include <sys/sysinfo.h>
#include <unistd.h>

#include <map>

namespace cli {

bool host_has_swap() {
    struct sysinfo info {};
    return sysinfo(&info) != 0 || info.totalswap > 0;
}

bool host_has_huge_pages() {
    const auto meminfo = cgp::read_input_if_present("/proc/meminfo", size_t{1} << 16U);
    return whole_number(status_field(meminfo.value_or(""), "Hugetlb")) > 0U;
}

bool systemd_is_running() {
    return access("/run/systemd/system", F_OK) == 0;
}

std::string user_name(uint32_t uid) {
    // A look-up may go to a directory server.
    static std::map<uint32_t, std::string> known;
    if (!known.contains(uid)) {
        const passwd *entry = getpwuid(uid);
        known[uid] = entry != nullptr ? entry->pw_name : std::to_string(uid);
    }
    return known[uid];
}

} // namespace cli
