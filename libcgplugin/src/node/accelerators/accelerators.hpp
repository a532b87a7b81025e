// A host's accelerators, and what a job needs in order to use its own and no others.
#pragma once

#include "model/device_policy.hpp"

#include <cgplugin/cgplugin.h>

namespace cgp {

struct Accelerator {
    uint32_t kind = 0;
    std::string id;
    std::string address;
    uint32_t node = 0;
    // What its runtime calls it: UUIDs for CUDA, and for the others a number among the host's.
    std::string runtime_name;
    // Closed to every other job. The first belongs to this accelerator alone.
    std::vector<DeviceRule> devices;
    // Needed too, and otherwise left to the site's policy.
    std::vector<DeviceRule> controls;

    uint32_t resource() const {
        return kind == CGP_ACCELERATOR_MIC ? CGP_RESOURCE_MICS : CGP_RESOURCE_GPUS;
    }
};

struct Accelerators {
    using Ids = std::vector<std::string>;

    std::vector<Accelerator> all;
    // Of GPUs that no job may open, such as one in MIG mode that has no instance.
    std::vector<DeviceRule> closed;
    std::vector<std::string> warnings;

    static Accelerators discover(const cgp_discovery_options &options);
    static Accelerators load(const std::string &path);
    void save(const std::string &path) const;

    void confine(const Ids &held, DevicePolicy &policy) const;
    std::vector<std::string> environment(const Ids &held, bool confined) const;
};

} // namespace cgp
