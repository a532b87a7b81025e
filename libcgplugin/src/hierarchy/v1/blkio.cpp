// The kernel's manual: Documentation/admin-guide/cgroup-v1/blkio-controller.rst.
#include "hierarchy/v1/v1.hpp"
#include "hierarchy/xattr.hpp"
#include "host/disks.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <map>

namespace cgp::v1 {
namespace {

// In the order of the keys, from CGP_LIMIT_IO_READ_BPS.
constexpr std::array rate_files{"blkio.throttle.read_bps_device", "blkio.throttle.write_bps_device",
                                "blkio.throttle.read_iops_device",
                                "blkio.throttle.write_iops_device"};
// blkio.weight went with the CFQ scheduler in Linux 5.0, so only BFQ's is used.
constexpr const char *weight_file = "blkio.bfq.weight";
constexpr const char *children_xattr = "children";

const char *file_of(uint32_t key) {
    return rate_files.at(key - CGP_LIMIT_IO_READ_BPS);
}

// By disk.
std::map<std::string, uint64_t> rules_in(const Dir &dir, const char *file) {
    const std::string text = dir.try_read_list(file).value_or("");
    const auto words = split(text);
    std::map<std::string, uint64_t> rules;
    for (size_t at = 0; at + 1 < words.size(); at += 2)
        rules.emplace(words[at], parse_number(words[at + 1]).value_or(CGP_UNLIMITED));
    return rules;
}

uint64_t rate_in(const Dir &dir, uint32_t key, const std::string &disk) {
    const auto rules = rules_in(dir, file_of(key));
    const auto rule = rules.find(disk);
    return rule == rules.end() ? CGP_UNLIMITED : rule->second;
}

std::string rule_text(const std::string &disk, uint64_t rate) {
    return fmt::format("{} {}", disk, limit_text(rate, "0"));
}

// v1 applies a rate to one cgroup and not to those below it, so each of them gets it too.
void plan_rate(const DirPtr &dir, const Limits::Entry &limit, Plan &plan) {
    const std::string disk = format_disk(limit.qualifier);
    const uint64_t before = rate_in(*dir, limit.key, disk);
    const uint64_t after = std::min(limit.value, rate_in(*dir->child(".."), limit.key, disk));
    dir->walk([&](const Dir &each, const std::string &path) {
        const uint64_t own = rate_in(each, limit.key, disk);
        if (own == before || own > after)
            plan.add({limit.key, dir, join(path, file_of(limit.key)), rule_text(disk, after),
                      whole_disk_advice, rule_text(disk, own)});
    });
}

// The counts of a cgroup that is removed are lost to its ancestors.
bool has_lost_children(const Dir &dir) {
    const auto has_lost = [](const Dir &each, const std::string &) {
        return read_xattr_numbers(each, children_xattr, 1)[0] > each.children().size();
    };
    return dir.walk_until(has_lost).has_value();
}

// Linux 6.1 counts only the I/O that a rate applies to, and 6.10 only on disks that have had a
// rate. The top cgroup has no rates, so on such a kernel it shows no reads, or leaves out a disk.
bool counts_all_at(const Dir &top) {
    const std::vector<DiskIo> listed =
        parse_blkio_stat(top.try_read_list("blkio.throttle.io_service_bytes").value_or(""), "");
    if (std::all_of(listed.begin(), listed.end(), [](auto &disk) { return disk.counts[0] == 0; }))
        return false;
    std::vector<std::string> unlisted = disk_numbers();
    for (const DiskIo &disk : listed)
        std::erase(unlisted, disk.disk);
    return unlisted.empty();
}

bool kernel_counts_all(Source &source) {
    const auto ask = [&] {
        const DirPtr top = Dir::open(source.mount().point);
        return top && top->has(top_only_file) && counts_all_at(*top);
    };
    return source.host_facts().get("counts all I/O", ask) && !source.dir().has(top_only_file);
}

// Whether a rate of the group has acted on I/O in this direction.
bool rate_applied(const Dir &dir, const std::vector<DiskIo> &disks, bool writes) {
    if (disks.empty())
        return false;
    auto rules = rules_in(dir, rate_files.at(writes ? 1 : 0));
    rules.merge(rules_in(dir, rate_files.at(writes ? 3 : 2)));
    return std::any_of(disks.begin(), disks.end(), [&](const DiskIo &disk) {
        return rules.contains(disk.disk) && disk.counts.at(writes ? 1 : 0) != 0;
    });
}

class BlkioController final : public Controller {
public:
    uint32_t id() const override { return CGP_CONTROLLER_IO; }

    // Counts the children that were ever made, and gives a new one its parent's rates.
    void prepare(const Dir &dir, bool fresh) const override {
        if (!fresh)
            return;
        const DirPtr parent = dir.child("..");
        write_xattr_numbers(dir, children_xattr, {0});
        if (const auto made = read_xattr_numbers(*parent, children_xattr); !made.empty())
            write_xattr_numbers(*parent, children_xattr, {made[0] + 1});
        // A rule at the top of the hierarchy is meant for the processes there.
        if (parent->has(top_only_file))
            return;
        for (const char *file : rate_files) {
            for (const auto &[disk, rate] : rules_in(*parent, file)) {
                const std::string rule = rule_text(disk, rate);
                // ENODEV: the disk has just gone.
                if (const int failure = dir.try_write(file, rule);
                    failure != 0 && failure != ENODEV)
                    throw dir.write_error(failure, file, rule);
            }
        }
    }

    void plan(const DirPtr &dir, Plan &plan) const override {
        if (const auto weight = plan.take(CGP_LIMIT_IO_WEIGHT)) {
            const bool has_file = dir->has(weight_file);
            if (!is_default_weight(*weight) && !(has_file && any_disk_uses_bfq()))
                plan.unsupported(CGP_LIMIT_IO_WEIGHT, "no disk uses BFQ", bfq_advice);
            else if (has_file)
                plan.add({CGP_LIMIT_IO_WEIGHT, dir, weight_file, bfq_weight(*weight)});
        }
        for (uint32_t key = CGP_LIMIT_IO_READ_BPS; key <= CGP_LIMIT_IO_WRITE_IOPS; ++key)
            for (const Limits::Entry &limit : plan.take_entries(key))
                plan_rate(dir, limit, plan);
    }

    void read_limits(const LimitReader &read) const override {
        read.number(CGP_LIMIT_IO_WEIGHT, weight_file);
        for (uint32_t key = CGP_LIMIT_IO_READ_BPS; key <= CGP_LIMIT_IO_WRITE_IOPS; ++key)
            if (read.wants(key))
                for (const auto &[number, rate] : rules_in(read.dir, file_of(key)))
                    if (const auto disk = parse_disk(number))
                        read.limits.record(key, rate, *disk);
    }

    void sample(Source &source, Sample &sample) const override {
        if (!sample.wants_kind(CGP_SAMPLE_IO))
            return;
        const Dir &dir = source.dir();
        const auto bytes = dir.try_read_list("blkio.throttle.io_service_bytes_recursive");
        const auto requests = dir.try_read_list("blkio.throttle.io_serviced_recursive");
        if (!bytes || !requests || has_lost_children(dir))
            return;
        std::vector<DiskIo> disks = parse_blkio_stat(*bytes, *requests);
        read_stacking(disks);
        const bool counts_all = kernel_counts_all(source);
        // Linux 6.1 counts the rest of a request again at each split, and arrays split the most.
        if (!counts_all && std::any_of(disks.begin(), disks.end(),
                                       [](auto &disk) { return !disk.stacking.lower.empty(); }))
            return;
        if (counts_all || rate_applied(dir, disks, false))
            set_io_totals(disks, false, sample,
                          counts_all ? CGP_QUALITY_EXACT : CGP_QUALITY_ESTIMATED);
        // v1 charges what is written back from the cache to no group. The rest is worth giving only
        // beside a rate, since it is what the rate acts on.
        if (rate_applied(dir, disks, true))
            set_io_totals(disks, true, sample, CGP_QUALITY_ESTIMATED);
    }
};

const BlkioController controller;

} // namespace

const Controller &blkio = controller;

} // namespace cgp::v1
