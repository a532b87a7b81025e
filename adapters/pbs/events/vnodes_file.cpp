#include "events/vnodes_file.hpp"

#include "base/json.hpp"
#include "events/state.hpp"

namespace pbs {
namespace {

std::string vnodes_path(const Event &event) {
    return data_directory(event) + "/cgplugin.vnodes";
}

} // namespace

void save_vnodes(const Event &event, const std::vector<Vnode> &vnodes) {
    cgp::json::Writer out;
    out.begin_array();
    for (const Vnode &vnode : vnodes)
        out.begin_object()
            .member("name", vnode.name)
            .member("node", vnode.node)
            .member("ncpus", vnode.ncpus)
            .member("mem", vnode.mem)
            .member("vmem", vnode.vmem)
            .member("hpmem", vnode.hpmem)
            .member("cgswap", vnode.cgswap)
            .member("ngpus", vnode.ngpus)
            .member("nmics", vnode.nmics)
            .end();
    cgp::replace_file(vnodes_path(event), out.end().str() + "\n", {.mode = 0600, .durable = false});
}

std::vector<Vnode> load_vnodes(const Event &event) try {
    std::vector<Vnode> vnodes;
    const auto file = cgp::json::parse_file(vnodes_path(event));
    for (const cgp::json::Value &item : file.items()) {
        const auto amount = [&](const char *key) {
            const cgp::json::Value *value = item.find(key);
            return value ? std::optional(value->unsigned_integer()) : std::nullopt;
        };
        vnodes.push_back({.name = item.at("name").string(),
                          .node = static_cast<int32_t>(item.at("node").integer(-1, INT32_MAX)),
                          .ncpus = item.at("ncpus").unsigned_integer(),
                          .mem = item.at("mem").unsigned_integer(),
                          .vmem = item.at("vmem").unsigned_integer(),
                          .hpmem = item.at("hpmem").unsigned_integer(),
                          .cgswap = amount("cgswap"),
                          .ngpus = amount("ngpus"),
                          .nmics = amount("nmics")});
    }
    return vnodes;
} catch (const cgp::Error &) {
    return {};
}

} // namespace pbs
