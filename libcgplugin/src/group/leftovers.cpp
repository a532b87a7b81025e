#include "group/leftovers.hpp"

#include "hierarchy/procs.hpp"
#include "model/names.hpp"
#include "model/size.hpp"

namespace cgp {
namespace {

// Less than this is not worth a look below.
constexpr uint64_t negligible = MiB;

} // namespace

std::optional<uint64_t> left_shared_memory(const Dir &top, const Version &version,
                                           std::optional<uint64_t> all) {
    const Memory &memory = version.memory;
    if (!all)
        all = memory.shmem(top);
    if (!all)
        return std::nullopt;
    uint64_t left = 0;
    for (std::vector<std::pair<std::string, uint64_t>> pending{{"", *all}}; !pending.empty();) {
        const auto [path, total] = std::move(pending.back());
        pending.pop_back();
        const DirPtr dir = total >= negligible ? top.find(path) : nullptr;
        if (!dir)
            continue;
        if (!is_populated(*dir, version)) {
            left += total;
            continue;
        }
        // The kernel's total includes removed children, which are what remains.
        uint64_t rest = total;
        bool in_use = !version.core.pids(*dir).empty();
        for (const std::string &name : dir->children()) {
            const DirPtr child = dir->find(name);
            const auto part = child ? memory.shmem(*child) : std::optional<uint64_t>(0);
            // The pages of a child without the controller are charged here.
            in_use = in_use || !part || name == process_leaf;
            rest = minus(rest, part.value_or(0));
            pending.emplace_back(join(path, name), part.value_or(0));
        }
        if (in_use)
            rest = minus(rest, memory.local_shmem(*dir).value_or(rest));
        left += rest >= negligible ? rest : 0;
    }
    return left;
}

} // namespace cgp
