// Discovery's result on disk. The format is in doc/placement.md.
#include "topology/accelerators.hpp"

#include "model/error.hpp"
#include "model/ids.hpp"
#include "sys/state.hpp"

#include <fmt/core.h>

namespace cgp {
namespace {

constexpr const char *format_name = "cgplugin-accelerators";

Accelerator accelerator_of(const Record &record) {
    const uint64_t kind = record.number("kind");
    if ((kind != CGP_ACCELERATOR_NVIDIA && kind != CGP_ACCELERATOR_AMD &&
         kind != CGP_ACCELERATOR_MIC) ||
        record.number("node") > IdSet::largest || record.list("devices").empty())
        throw invalid("the accelerator", record.text("id"), "has a bad kind, node or device", "");
    return {.kind = static_cast<uint32_t>(kind),
            .id = record.text("id"),
            .address = record.text("address"),
            .node = static_cast<uint32_t>(record.number("node")),
            .runtime_name = record.text("runtime_name"),
            .devices = parse_rules(record.list("devices")),
            .controls = parse_rules(record.list("controls"))};
}

} // namespace

void Accelerators::save(const std::string &path) const {
    std::vector<Record> records;
    records.push_back({{{"closed", texts_of(closed)}, {"warnings", warnings}}});
    for (const Accelerator &each : all)
        records.push_back({{{"kind", uint64_t{each.kind}},
                            {"id", each.id},
                            {"address", each.address},
                            {"node", uint64_t{each.node}},
                            {"runtime_name", each.runtime_name},
                            {"devices", texts_of(each.devices)},
                            {"controls", texts_of(each.controls)}}});
    StateFile file(path, format_name);
    const Lock::Held held(file.lock(), Deadline(timeout_or_default()));
    file.replace(records);
}

Accelerators Accelerators::load(const std::string &path) {
    std::string why = "there is no such file from this boot";
    try {
        const auto records = StateFile(path, format_name).read();
        if (records && !records->empty()) {
            Accelerators found{.closed = parse_rules(records->front().list("closed")),
                               .warnings = records->front().list("warnings")};
            for (size_t i = 1; i < records->size(); ++i)
                found.all.push_back(accelerator_of((*records)[i]));
            return found;
        }
    } catch (const Error &error) {
        if (error.code() != CGP_E_INVALID && error.code() != CGP_E_UNSUPPORTED)
            throw;
        why = error.what();
    }
    throw Error(CGP_E_GONE, fmt::format("cannot load the accelerators: {}", why),
                {.advice = "discover them again", .path = path});
}

} // namespace cgp
