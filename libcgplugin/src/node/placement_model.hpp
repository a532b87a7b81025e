// What is asked for, what is given, and who holds it.
#pragma once

#include "model/device_policy.hpp"
#include "model/ids.hpp"

#include <cgplugin/cgplugin.h>

#include <map>

namespace cgp {

class Request {
public:
    // By node, or CGP_NODE_ANY, and by resource. No amount is zero.
    using Amounts = std::map<std::pair<int32_t, uint32_t>, uint64_t>;

    void add(int32_t node, uint32_t resource, uint64_t amount);
    uint64_t get(int32_t node, uint32_t resource) const;
    uint64_t total(uint32_t resource) const;
    // The nodes that it names.
    IdSet nodes() const;
    const Amounts &amounts() const { return amounts_; }
    bool operator==(const Request &other) const = default;

private:
    Amounts amounts_;
    std::map<uint32_t, uint64_t> totals_; // by resource
};

// "CPUs", "bytes of memory", and so on. Throws for an unknown one.
const char *resource_name(uint32_t resource);

struct Placement {
    IdSet cpus;
    bool shared = false; // it asked for no CPU, and holds none of `cpus`
    IdSet mems;
    std::map<uint32_t, uint64_t> memory; // counted against each node
    std::vector<std::string> gpus;
    std::vector<std::string> mics;

    std::vector<std::string> accelerators() const;
    uint64_t amount(uint32_t resource) const;
    bool operator==(const Placement &other) const = default;
};

struct Holder {
    enum class State : uint8_t {
        active,
        suspended, // others may have its CPUs
        lending,   // and its accelerators too
        stuck,
        released // holds nothing, and is kept so that its empty group is not taken in again
    };

    State state = State::active;
    Request request; // empty for a group that the ledger has adopted
    Placement placement;
    // What such a group's v1 device list names, since only discovery can tell whose those are.
    std::vector<DeviceRule> devices;
    uint64_t placed_usec = 0;
    bool bound = false; // its group has existed, so that its absence means the end

    bool suspended() const { return state == State::suspended || state == State::lending; }
    bool holds_cpus() const {
        return !suspended() && state != State::released && !placement.shared;
    }
    bool holds_accelerators() const { return state != State::lending && state != State::released; }
    bool operator==(const Holder &other) const = default;
};

using Holders = std::map<std::string, Holder>;

} // namespace cgp
