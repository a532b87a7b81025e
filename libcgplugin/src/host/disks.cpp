#include "host/disks.hpp"
#include "base/files.hpp"

#include "base/fd.hpp"
#include "base/text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cgp {
namespace {

std::string number_at(const std::string &directory) {
    return std::string(trim(read_file(directory + "/dev").value_or("")));
}

Stacking stacking_of(std::string_view disk) {
    const bool loop = disk.starts_with("7:");
    Stacking stacking{.loop = loop, .on_loop = loop};
    const std::string slaves = fmt::format("/sys/dev/block/{}/slaves", disk);
    for (const std::string &name : names_in(slaves)) {
        const std::string lower = fmt::format("{}/{}", slaves, name);
        const bool partition = read_file(lower + "/partition").has_value();
        const std::string number = number_at(partition ? lower + "/.." : lower);
        stacking.on_loop = stacking.on_loop || (!number.empty() && stacking_of(number).on_loop);
        stacking.lower.push_back({number, partition});
    }
    return stacking;
}

} // namespace

std::vector<std::string> disk_numbers() {
    std::vector<std::string> numbers;
    // The paths of an NVMe multipath device have no number.
    for (const std::string &name : names_in("/sys/block"))
        if (std::string number = number_at("/sys/block/" + name); !number.empty())
            numbers.push_back(std::move(number));
    return numbers;
}

void read_stacking(std::vector<DiskIo> &disks) {
    for (DiskIo &disk : disks)
        if (disk.counts[0] != 0 || disk.counts[1] != 0)
            disk.stacking = stacking_of(disk.disk);
}

bool any_disk_uses_bfq() {
    const std::vector<std::string> names = names_in("/sys/block");
    return std::any_of(names.begin(), names.end(), [](const std::string &name) {
        const auto schedulers = read_file(fmt::format("/sys/block/{}/queue/scheduler", name));
        return schedulers && schedulers->find("[bfq]") != std::string::npos;
    });
}

} // namespace cgp
