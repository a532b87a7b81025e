#include "host/system.hpp"
#include "base/files.hpp"

#include "base/fd.hpp"
#include "base/text.hpp"
#include "model/error.hpp"
#include "model/limits.hpp"
#include "model/size.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <sys/stat.h>
#include <sys/sysinfo.h>
#include <sys/sysmacros.h>
#include <unistd.h>

namespace cgp {

std::vector<Mount> cgroup_mounts() {
    const auto text = read_file("/proc/self/mountinfo");
    if (!text)
        throw Error(CGP_E_UNSUPPORTED, "/proc/self/mountinfo is missing", "mount /proc");
    return parse_mounts(*text);
}

PageSizes page_sizes() {
    static const PageSizes sizes{
        static_cast<uint64_t>(::sysconf(_SC_PAGESIZE)),
        parse_number(read_file("/sys/kernel/mm/transparent_hugepage/hpage_pmd_size").value_or(""))
            .value_or(0)};
    return sizes;
}

const std::vector<uint64_t> &hugetlb_sizes() {
    static const std::vector<uint64_t> sizes = [] {
        std::vector<uint64_t> found;
        for (const std::string &name : names_in("/sys/kernel/mm/hugepages"))
            found.push_back(parse_size(name.substr(name.find('-') + 1)));
        return found;
    }();
    return sizes;
}

const std::vector<std::string> &huge_page_pool_files() {
    static const std::vector<std::string> files = [] {
        std::vector<std::string> found;
        for (const uint64_t size : hugetlb_sizes())
            for (const char *file : {"nr_hugepages", "nr_overcommit_hugepages"})
                found.push_back(
                    fmt::format("/sys/kernel/mm/hugepages/hugepages-{}kB/{}", size / KiB, file));
        return found;
    }();
    return files;
}

bool host_has_swap() {
    struct sysinfo info {};
    return ::sysinfo(&info) != 0 || info.totalswap > 0;
}

uint64_t allocation_stalls() {
    uint64_t total = 0;
    for (const auto zone : fields<4>(
             read_file("/proc/vmstat").value_or(""),
             {"allocstall_dma", "allocstall_dma32", "allocstall_normal", "allocstall_movable"}))
        total += zone.value_or(0);
    return total;
}

std::vector<DeviceRule> registered_devices() {
    std::vector<DeviceRule> devices;
    for (const char type : {'b', 'c'})
        for (const std::string &name : names_in(type == 'b' ? "/sys/dev/block" : "/sys/dev/char"))
            if (const auto number = parse_disk(name))
                devices.push_back(
                    {type, static_cast<uint32_t>(*number >> 32), static_cast<uint32_t>(*number)});
    return devices;
}

DeviceRule resolve_device_rule(std::string_view text) {
    text = trim(text);
    if (!text.starts_with('/'))
        return DeviceRule::parse(text);
    const size_t blank = text.find_last_of(" \t");
    const std::string path(trim(text.substr(0, blank)));
    struct stat status {};
    if (::stat(path.c_str(), &status) != 0)
        throw os_error(errno, fmt::format("cannot examine the device {}", quote(path)), "", path)
            .explained(CGP_E_INVALID, "check the path, and that its driver is loaded");
    if (!S_ISCHR(status.st_mode) && !S_ISBLK(status.st_mode))
        throw invalid("the path", path, "is not a device node", "name a node under /dev");
    return {S_ISBLK(status.st_mode) ? 'b' : 'c', major(status.st_rdev), minor(status.st_rdev),
            blank == std::string_view::npos ? DeviceRule::all
                                            : DeviceRule::parse_access(text.substr(blank + 1))};
}

} // namespace cgp
