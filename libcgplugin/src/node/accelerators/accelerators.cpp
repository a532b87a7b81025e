#include "node/accelerators/accelerators.hpp"

#include <algorithm>

namespace cgp {
namespace {

template <class Item>
bool has(const std::vector<Item> &items, const Item &item) {
    return std::find(items.begin(), items.end(), item) != items.end();
}

void add_new(std::vector<DeviceRule> &rules, const std::vector<DeviceRule> &more) {
    for (const DeviceRule &rule : more)
        if (!has(rules, rule))
            rules.push_back(rule);
}

} // namespace

void Accelerators::confine(const Ids &held, DevicePolicy &policy) const {
    std::vector<DeviceRule> managed = closed;
    std::vector<DeviceRule> allowed;
    for (const Accelerator &each : all) {
        add_new(managed, each.devices);
        if (has(held, each.id)) {
            add_new(allowed, each.devices);
            add_new(allowed, each.controls);
        }
    }
    // On a copy, so that a policy that fills up is left as it was.
    DevicePolicy result = policy;
    for (const DeviceRule &rule : managed)
        if (!has(allowed, rule))
            result.add(false, rule);
    for (const DeviceRule &rule : allowed)
        result.add(true, rule);
    policy = std::move(result);
}

std::vector<std::string> Accelerators::environment(const Ids &held, bool confined) const {
    std::vector<std::string> variables;
    for (const auto &[kind, name] :
         {std::pair<uint32_t, std::string>{CGP_ACCELERATOR_NVIDIA, "CUDA_VISIBLE_DEVICES="},
          {CGP_ACCELERATOR_AMD, "ROCR_VISIBLE_DEVICES="},
          {CGP_ACCELERATOR_MIC, "OFFLOAD_DEVICES="}}) {
        // ROCm numbers only the GPUs whose render node it can open.
        const bool renumbered = confined && kind == CGP_ACCELERATOR_AMD;
        bool present = false;
        size_t count = 0;
        std::string list;
        for (const Accelerator &each : all) {
            present = present || each.kind == kind;
            if (each.kind != kind || !has(held, each.id))
                continue;
            list += count == 0 ? "" : ",";
            list += renumbered ? std::to_string(count) : each.runtime_name;
            ++count;
        }
        if (present)
            variables.push_back(name + list);
        if (kind == CGP_ACCELERATOR_NVIDIA && count > 0)
            variables.emplace_back("CUDA_DEVICE_ORDER=PCI_BUS_ID");
    }
    return variables;
}

} // namespace cgp
