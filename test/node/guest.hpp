// A ledger over a real tree.
#pragma once

#include "node.hpp"
#include "rig/equipment.hpp"
#include "rig/job.hpp"

#include <unistd.h>

using rig::Job;
using rig::Process;

// The guest's first two CPUs, with two GPUs that have no driver.
struct TwoGpus : Machine {
    TwoGpus() : Machine({{0, {"0", "1"}, 512}}) { add_nvidia({{0}, {1}}); }
};

template <class Declared = TwoGpus>
struct Confined : rig::Sandbox {
    Confined() { host.ledger = open_ledger(path, root); }

    // As an adapter starts a job. The site allows every character device.
    Job start(const std::string &name, const Parts &parts) const {
        host.place(name, parts);
        const Placement placement = host.get(name);
        const rig::Policy policy(CGP_DEVICES_DENY, {"allow c *:* rwm"});
        call(cgp_accelerators_confine, host.accelerators.get(), placement.get(), policy);
        Job job = root.create(name,
                              {{CGP_LIMIT_CPUS, cgp_placement_cpus(placement.get())},
                               {CGP_LIMIT_MEMS, cgp_placement_mems(placement.get())}},
                              policy);
        call(cgp_ledger_bind, host.ledger.get(), name.c_str());
        return job;
    }

    Declared machine;
    std::string path = machine.path("ledger");
    Host host{machine};
};
using Tree = Confined<>;
