#include "events/publish.hpp"

#include "base/files.hpp"
#include "events/shared_memory.hpp"
#include "events/state.hpp"
#include "events/vnodes_file.hpp"
#include "rules/words.hpp"

#include <fmt/format.h>

namespace pbs {
namespace {

using adapter::call;
using adapter::make;

constexpr size_t max_file_bytes = size_t{1} << 20U;

// What the server was last told of. The hook file writes it, once it has passed that on.
std::string published_path(const Event &event) {
    return data_directory(event) + "/cgplugin.published";
}

void recall_accelerators(const std::vector<Vnode> &earlier, Machine &machine) {
    machine.had_gpus = !earlier.empty() && earlier.front().ngpus;
    machine.had_mics = !earlier.empty() && earlier.front().nmics;
}

// On v2 every job is below `jobid` for every controller, whichever sections are enabled now.
void lift_disabled_limits(const Config &config, const Capacity &capacity) {
    JobSettings settings = settings_of(config);
    settings.controllers = (CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_HUGETLB) & ~config.controllers;
    std::optional<Tree> tree;
    try {
        if (settings.controllers != 0)
            tree = Tree::find(settings);
    } catch (const cgp::Error &failure) {
        // A controller that the tree lacks limits nothing.
        if (failure.code() != CGP_E_NOT_DELEGATED)
            throw;
    }
    if (!tree)
        return;
    const adapter::Limits present = tree->limits();
    const auto lifted = make<adapter::Limits>(cgp_limits_new);
    for (const auto &[key, qualifier] :
         {std::pair<uint32_t, uint64_t>{CGP_LIMIT_MEMORY_MAX_BYTES, 0},
          {CGP_LIMIT_SWAP_MAX_BYTES, 0},
          {CGP_LIMIT_HUGETLB_MAX_BYTES, capacity.huge_page_size}})
        if (limit_of(present.get(), key, qualifier))
            call(cgp_limits_set, lifted.get(), key, qualifier, CGP_UNLIMITED);
    call(cgp_group_limit, tree->jobs(), lifted.get(), 0U);
}

// The kernel does not say where leftovers lie, but a NUMA node holds no more than its Shmem.
uint64_t leftovers_on(int32_t node, uint64_t total) {
    if (node == CGP_NODE_ANY || total == 0)
        return total;
    const auto meminfo =
        cgp::read_file(fmt::format("/sys/devices/system/node/node{}/meminfo", node));
    const auto kilobytes = number_after(meminfo.value_or(""), "Shmem:");
    return kilobytes ? std::min(total, *kilobytes * 1024) : total;
}

std::string size(uint64_t bytes) {
    return bytes == 0 ? "0b" : fmt::format("{}mb", bytes / mebibyte);
}

void publish_fixed(const Vnode &vnode, const std::string &vntype, Reply &reply) {
    reply.publish(vnode.name, "ncpus", std::to_string(vnode.ncpus));
    reply.publish(vnode.name, "hpmem", size(vnode.hpmem));
    reply.publish(vnode.name, "cgswap", vnode.cgswap ? size(*vnode.cgswap) : "");
    if (!vntype.empty())
        reply.publish(vnode.name, "vntype", vntype);
}

void publish_changing(Vnode vnode, uint64_t leftovers, Reply &reply) {
    const uint64_t held = std::min(vnode.mem, (leftovers_on(vnode.node, leftovers) + mebibyte - 1) /
                                                  mebibyte * mebibyte);
    vnode.mem -= held;
    vnode.vmem -= held;
    reply.publish(vnode.name, "mem", size(vnode.mem));
    reply.publish(vnode.name, "vmem", size(vnode.vmem));
    if (vnode.ngpus)
        reply.publish(vnode.name, "ngpus", std::to_string(*vnode.ngpus));
    if (vnode.nmics)
        reply.publish(vnode.name, "nmics", std::to_string(*vnode.nmics));
    reply.inform(
        fmt::format("publishing {}{}", describe(vnode),
                    held > 0 ? ", without the " + size(held) + " that ended jobs have left" : ""));
}

std::string summary(uint64_t leftovers, const cgp_accelerators *accelerators) {
    std::string text = size(leftovers);
    for (size_t i = 0; accelerators && i < cgp_accelerators_count(accelerators); ++i)
        text += fmt::format(" {}", cgp_accelerators_id(accelerators, i));
    return text + "\n";
}

void publish(const Event &event, const Config &config, const std::vector<Vnode> &vnodes,
             bool everything, uint64_t leftovers, std::string told, Reply &reply) {
    save_vnodes(event, vnodes);
    remove_file(published_path(event));
    const std::string vntype = config.propagate_vntype ? current_vntype(event) : "";
    for (const Vnode &vnode : vnodes) {
        if (everything)
            publish_fixed(vnode, vntype, reply);
        publish_changing(vnode, leftovers, reply);
    }
    // Jobs' events overlap, and may reach the server out of order. The periodic one repeats them.
    if (!event.job.empty())
        told += "unconfirmed\n";
    reply.note_published(published_path(event), told);
}

} // namespace

Machine current_machine(const Event &event, const Config &config, const cgp_limits *parent,
                        Reply &reply) {
    Machine machine = machine_within(parent);
    machine.accelerators = known_accelerators(event, config, reply);
    recall_accelerators(load_vnodes(event), machine);
    return machine;
}

void publish_host(const Event &event, const Config &config, const Tree &tree, Reply &reply) {
    Machine machine = machine_within(tree.limits().get());
    const Capacity capacity = host_capacity(config, machine);
    attempt(reply, "", [&] { tree.limit(config, capacity); });
    if (tree.all_v2())
        attempt(reply, "", [&] { lift_disabled_limits(config, capacity); });
    machine.accelerators = known_accelerators(event, config, reply);
    recall_accelerators(load_vnodes(event), machine);

    const std::vector<Vnode> vnodes = published_vnodes(config, machine, event.host);
    // A count that the hook published earlier must not stay when it stops assigning them.
    for (const Vnode &vnode : vnodes) {
        if (machine.had_gpus && !vnode.ngpus && !config.gpus_ext_managed)
            reply.publish(vnode.name, "ngpus", "0");
        if (machine.had_mics && !vnode.nmics)
            reply.publish(vnode.name, "nmics", "0");
    }
    const uint64_t leftovers = leftover_bytes(tree);
    publish(event, config, vnodes, true, leftovers, summary(leftovers, machine.accelerators.get()),
            reply);
}

void publish_changes(const Event &event, const Config &config, const Tree &tree, Reply &reply) {
    const std::string told =
        cgp::read_input_if_present(published_path(event), max_file_bytes).value_or("");
    const uint64_t leftovers = leftover_bytes(tree);
    const std::string now = summary(leftovers, known_accelerators(event, config, reply).get());
    if (event.job.empty() ? told == now : told.starts_with(now))
        return;
    std::vector<Vnode> vnodes = load_vnodes(event);
    if (vnodes.empty() || vnodes.front().name != event.host) {
        publish_host(event, config, tree, reply);
        return;
    }
    count_accelerators(config, current_machine(event, config, tree.limits().get(), reply), vnodes);
    publish(event, config, vnodes, told.empty(), leftovers, now, reply);
}

} // namespace pbs
