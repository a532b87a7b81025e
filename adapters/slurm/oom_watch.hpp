// v1 cannot kill a whole group on OOM by itself: the library does it while a watch is read.
#pragma once

#include "base/fd.hpp"
#include "common/handles.hpp"

#include <thread>

namespace adapter::slurm {

class OomWatch {
public:
    explicit OomWatch(cgp_group *group);
    ~OomWatch();
    OomWatch(const OomWatch &) = delete;
    OomWatch &operator=(const OomWatch &) = delete;

private:
    void read_until_stopped();

    Watch watch_;
    cgp::Fd stop_;
    std::thread reader_;
};

} // namespace adapter::slurm
