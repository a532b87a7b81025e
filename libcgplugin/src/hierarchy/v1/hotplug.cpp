#include "hierarchy/v1/hotplug.hpp"

#include "base/files.hpp"
#include "hierarchy/shared.hpp"
#include "hierarchy/xattr.hpp"

#include <fmt/format.h>

#include <sys/stat.h>

namespace cgp::v1 {
namespace {

constexpr const char *cpus_xattr = "cpus";
constexpr const char *cpus_file = "cpuset.cpus";

// An administrator may have narrowed the list on purpose, so only a CPU that came online after
// `stamp` is put back.
struct Intended {
    uint64_t stamp = 0;
    std::string list; // empty: all of the parent's

    std::string text() const { return fmt::format("{} {}", stamp, list); }
};

std::optional<Intended> read_intended(const Dir &dir) {
    const std::string text = read_xattr(dir, cpus_xattr).value_or("");
    const auto words = split(text);
    const auto stamp = words.empty() ? std::nullopt : parse_number(words[0]);
    if (!stamp)
        return std::nullopt;
    return Intended{*stamp, std::string(words.size() > 1 ? words[1] : "")};
}

IdSet online_cpus() {
    return IdSet::parse(read_file("/sys/devices/system/cpu/online").value_or(""));
}

// This directory is made anew each time that the CPU comes online, and sysfs counts its inodes up.
uint64_t stamp_of(uint32_t id) {
    struct stat status {};
    const std::string path = fmt::format("/sys/devices/system/cpu/cpu{}/topology", id);
    return ::stat(path.c_str(), &status) == 0 ? status.st_ino : 0;
}

// True if it has gained a CPU.
bool widen(const Dir &dir) {
    // The list before the attribute: a new limit writes them in the other order, and must not be
    // undone.
    const IdSet own = read_ids(dir, cpus_file);
    std::optional<Intended> intended = read_intended(dir);
    if (!intended)
        return false;
    IdSet lost = read_ids(dir, "../cpuset.effective_cpus") - own;
    if (!intended->list.empty())
        lost = lost & IdSet::parse(intended->list);
    IdSet back;
    uint64_t newest = 0;
    for (const uint32_t id : lost) {
        if (const uint64_t stamp = stamp_of(id); stamp > intended->stamp) {
            back.insert(id);
            newest = std::max(newest, stamp);
        }
    }
    // If the kernel refuses, the list stays narrower, which confines no less.
    if (back.empty() || dir.try_write(cpus_file, (own | back).str()) != 0)
        return false;
    intended->stamp = newest;
    write_xattr(dir, cpus_xattr, intended->text());
    return true;
}

void restore_from_above(const Dir &dir) {
    if (!read_intended(dir))
        return;
    restore_from_above(*dir.child(".."));
    if (widen(dir))
        dir.walk([](const Dir &each, const std::string &) { widen(each); });
}

} // namespace

void record_intended_cpus(const Dir &dir) {
    Intended intended;
    // The parent's stamp spares a look at every CPU.
    if (const auto above = read_intended(*dir.child("..")))
        intended.stamp = above->stamp;
    else
        for (const uint32_t id : online_cpus())
            intended.stamp = std::max(intended.stamp, stamp_of(id));
    // Without the attribute the cpuset works, but is never restored.
    write_xattr(dir, cpus_xattr, intended.text());
}

void plan_intended_cpus(const DirPtr &dir, const Limits::Entry &limit, Plan &plan) {
    std::optional<Intended> intended = read_intended(*dir);
    if (!intended)
        return;
    intended->list = limit.value == CGP_UNLIMITED ? "" : IdSet::parse(limit.list).str();
    plan.add({.key = limit.key,
              .dir = dir,
              .file = cpus_xattr,
              .value = intended->text(),
              .xattr = true});
}

void restore_cpus(const Dir &dir) {
    if (read_ids(dir, cpus_file) != online_cpus())
        restore_from_above(dir);
}

} // namespace cgp::v1
