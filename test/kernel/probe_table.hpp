// What the memory probe keeps in the kernel.
#pragma once

#include "bpf/probe_format.h"
#include "kernel.hpp"

#include <bpf/bpf.h>
#include <sys/stat.h>

inline const std::string probe_home = "/sys/fs/bpf/cgplugin";
constexpr uint32_t own_peak = CGP_STAT_MEMORY_OWN_PEAK_BYTES;

// Device filters are programs, and so is the probe.
inline int bpf_objects() {
    int count = 0;
    for (const auto next : {bpf_prog_get_next_id, bpf_map_get_next_id})
        for (uint32_t id = 0; next(id, &id) == 0;)
            count++;
    return count;
}

// The table of groups, as another release of the library would see it.
class ProbeTable {
public:
    ProbeTable() : fd_(bpf_obj_get((probe_home + "/groups").c_str())) {
        expect_system(fd_ >= 0, probe_home);
    }
    ~ProbeTable() { close(fd_); }
    ProbeTable(const ProbeTable &) = delete;
    ProbeTable &operator=(const ProbeTable &) = delete;

    uint32_t id() const {
        bpf_map_info info{};
        uint32_t size = sizeof info;
        expect_system(bpf_obj_get_info_by_fd(fd_, &info, &size) == 0, "the map's id");
        return info.id;
    }
    size_t size() const {
        size_t count = 0;
        for (uint64_t key = 0; bpf_map_get_next_key(fd_, count > 0 ? &key : nullptr, &key) == 0;)
            ++count;
        return count;
    }
    // As if it had missed changes.
    void skew(const Job &job, int64_t pages) const {
        struct stat status {};
        probe_group group{};
        expect_system(stat(job.directory().c_str(), &status) == 0, "stat");
        const uint64_t key = status.st_ino;
        expect_system(bpf_map_lookup_elem(fd_, &key, &group) == 0, "lookup");
        group.pages[PROBE_ANON] += pages;
        expect_system(bpf_map_update_elem(fd_, &key, &group, BPF_EXIST) == 0, "update");
    }

private:
    int fd_;
};
