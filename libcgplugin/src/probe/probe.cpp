#include "probe/probe.hpp"
#include "base/files.hpp"

#include "base/lock.hpp"
#include "bpf/probe_format.h"
#include "host/late_close.hpp"
#include "host/system.hpp"
#include "model/names.hpp"
#include "probe/load.hpp"

#include <bpf/bpf.h>

#include <cerrno>
#include <cstring>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/file.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <unistd.h>

namespace cgp {
namespace {

// Every release looks for the probe here, and takes the lock of this name to load or unload it.
constexpr const char *mount_point = "/sys/fs/bpf";
constexpr const char *home = "/sys/fs/bpf/cgplugin";
// Says that the file system was mounted for the probe, and goes with it.
constexpr const char *mount_mark = "/sys/fs/bpf/cgplugin/mounted";

Fd open_home() {
    return Fd(::open(home, O_RDONLY | O_DIRECTORY | O_CLOEXEC));
}

Fd open_pin(const char *pin) {
    return Fd(bpf_obj_get(join(home, pin).c_str()));
}

void make_home() {
    struct statfs status {};
    const bool unmounted = ::statfs(mount_point, &status) != 0 || status.f_type != BPF_FS_MAGIC;
    if ((unmounted &&
         ::mount("bpf", mount_point, "bpf", MS_NOSUID | MS_NODEV | MS_NOEXEC, "mode=700") != 0) ||
        (::mkdir(home, 0700) != 0 && errno != EEXIST))
        throw os_error(errno, "cannot make a place for the memory probe", home)
            .explained(CGP_E_NOT_DELEGATED, "it needs a writable BPF file system there: on a "
                                            "container's host, or without ProtectKernelTunables=");
    if (unmounted)
        ::mkdir(mount_mark, 0700);
}

void remove_home() {
    for (size_t i = probe_pins.size(); i-- > 0;)
        ::unlink(join(home, probe_pins.at(i)).c_str());
    const bool mounted = ::rmdir(mount_mark) == 0;
    ::rmdir(home);
    // Others may have begun to use it. The two files are the kernel's own.
    std::vector<std::string> rest = mounted ? names_in(mount_point) : std::vector<std::string>();
    std::erase(rest, "maps.debug");
    std::erase(rest, "progs.debug");
    if (mounted && rest.empty())
        ::umount2(mount_point, MNT_DETACH);
}

bool has_cgroups() {
    for (const char *pin : {roots_pin, groups_pin}) {
        const Fd map = open_pin(pin);
        uint64_t first = 0;
        // What cannot be read may be in use.
        if ((map && bpf_map_get_next_key(map.get(), nullptr, &first) == 0) || errno != ENOENT)
            return true;
    }
    return false;
}

void unload_if_unused(bool (*may_leave_process)()) {
    if (::access(home, W_OK) != 0 || has_cgroups())
        return;
    Lock lock(home, mount_point);
    const Lock::Held one_loader(lock, Deadline(timeout_or_default()));
    const Fd directory = open_home();
    if (!directory || ::flock(directory.get(), LOCK_EX | LOCK_NB) != 0 || has_cgroups())
        return;
    // On Linux 6.1 whoever lets go last detaches the programs, and waits for an RCU grace period.
    std::vector<Fd> parts;
    for (const char *pin : probe_pins)
        if (Fd part = open_pin(pin))
            parts.push_back(std::move(part));
    remove_home();
    if (may_leave_process())
        close_without_waiting(std::move(parts));
}

void insert(const Fd &map, const Dir &cgroup, size_t value_size,
            const std::function<bool()> &exists) {
    const uint64_t inode = cgroup.inode();
    const std::vector<char> zeros(value_size);
    const bool added = bpf_map_update_elem(map.get(), &inode, zeros.data(), BPF_NOEXIST) == 0;
    if (!added && errno != EEXIST)
        throw os_error(errno, "the memory probe takes no more cgroups", cgroup.path());
    // The probe forgets only what is removed from now on.
    if (added && !exists())
        bpf_map_delete_elem(map.get(), &inode);
}

} // namespace

Probe::~Probe() {
    directory_ = Fd();
    try {
        if (!only_reads_)
            unload_if_unused(may_leave_process_);
    } catch (...) { // the next context to close tries again
    }
}

bool Probe::open() {
    // The map would outlive a probe that was unloaded, with counts that stand still.
    const auto counting = [](const Fd &directory) {
        return directory && ::faccessat(directory.get(), counter_pin, F_OK, 0) == 0;
    };
    if (counting(directory_))
        return true;
    directory_ = Fd();
    kept_ = false;
    Fd directory = open_home();
    if (!directory || (!only_reads_ && ::flock(directory.get(), LOCK_SH | LOCK_NB) != 0))
        return false;
    Fd groups = open_pin(groups_pin);
    bpf_map_info info{};
    uint32_t size = sizeof info;
    if (!groups || bpf_obj_get_info_by_fd(groups.get(), &info, &size) != 0 ||
        info.value_size < sizeof(probe_group) || !counting(directory))
        return false;
    directory_ = std::move(directory);
    groups_ = std::move(groups);
    value_size_ = info.value_size;
    return true;
}

void Probe::open_or_load(Deadline deadline) {
    if (open())
        return;
    if (refusal_)
        throw Error(*refusal_);
    if (::geteuid() != 0)
        throw Error(CGP_E_NOT_DELEGATED, "only root can use the memory probe", "run as root");
    Lock lock(home, mount_point);
    const Lock::Held one_loader(lock, deadline);
    if (open())
        return;
    // Where bpf() is refused, what is there may be a probe that others use.
    if (::access(join(home, groups_pin).c_str(), F_OK) == 0 && !open_pin(groups_pin))
        throw os_error(errno, "cannot open the memory probe", home);
    try {
        // What a loader that died has left.
        remove_home();
        make_home();
        load_probe(home);
        if (!open())
            throw os_error(errno, "cannot open the memory probe", home);
    } catch (const Error &error) {
        remove_home();
        if (error.number() != ENOMEM && error.number() != EMFILE)
            refusal_ = error;
        throw;
    }
}

void Probe::require(Deadline deadline) {
    const std::lock_guard one_thread(mutex_);
    open_or_load(deadline);
}

void Probe::follow(const Dir &group, const std::function<bool()> &exists, Deadline deadline) {
    const std::lock_guard one_thread(mutex_);
    open_or_load(deadline);
    insert(groups_, group, value_size_, exists);
}

void Probe::keep_for(const Dir &root, Deadline deadline) {
    const std::lock_guard one_thread(mutex_);
    open_or_load(deadline);
    if (!std::exchange(kept_, true))
        insert(open_pin(roots_pin), root, sizeof(uint64_t), [&] { return root.alive(); });
}

std::optional<Probed> Probe::read(uint64_t inode) {
    const std::lock_guard one_thread(mutex_);
    if (!open())
        return std::nullopt;
    std::vector<char> value(value_size_);
    if (bpf_map_lookup_elem(groups_.get(), &inode, value.data()) != 0)
        return std::nullopt;
    probe_group group{};
    std::memcpy(&group, value.data(), sizeof group);
    // Batches can take a count below zero.
    const auto bytes = [page = page_sizes().base](int64_t pages) {
        return static_cast<uint64_t>(std::max<int64_t>(pages, 0)) * page;
    };
    return Probed{.now = {.anon = bytes(group.pages[PROBE_ANON]),
                          .file = bytes(group.pages[PROBE_FILE]),
                          .unevictable = bytes(group.pages[PROBE_UNEVICTABLE]),
                          .file_mapped = bytes(group.pages[PROBE_FILE_MAPPED]),
                          .shmem = bytes(group.pages[PROBE_SHMEM])},
                  .own_peak = bytes(group.own_peak),
                  .resident_peak = bytes(group.resident_peak),
                  .least_resident_peak = bytes(group.least_resident_peak),
                  .flushes = group.flushes,
                  .page_bytes = page_sizes().base};
}

} // namespace cgp
