// Discovery's result on disk. The format is in doc/placement.md.
#include "node/accelerators/accelerators.hpp"

#include "model/error.hpp"
#include "model/ids.hpp"
#include "node/state_file.hpp"

#include <fmt/format.h>

namespace cgp {
namespace {

constexpr const char *format_name = "cgplugin-accelerators";

Accelerator accelerator_of(const json::Value &record) {
    Accelerator found{.kind = static_cast<uint32_t>(record.at("kind").unsigned_integer(UINT32_MAX)),
                      .id = record.at("id").string(),
                      .address = record.at("address").string(),
                      .node =
                          static_cast<uint32_t>(record.at("node").unsigned_integer(IdSet::largest)),
                      .runtime_name = record.at("runtime_name").string(),
                      .devices = parse_rules(record.at("devices").strings()),
                      .controls = parse_rules(record.at("controls").strings())};
    if ((found.kind != CGP_ACCELERATOR_NVIDIA && found.kind != CGP_ACCELERATOR_AMD &&
         found.kind != CGP_ACCELERATOR_MIC) ||
        found.devices.empty())
        throw invalid("the accelerator", found.id, "has a bad kind, or no device", "");
    return found;
}

std::string record_of(const Accelerator &accelerator) {
    json::Writer out(json::Writer::Style::verbatim);
    return out.begin_object()
        .member("kind", accelerator.kind)
        .member("id", accelerator.id)
        .member("address", accelerator.address)
        .member("node", accelerator.node)
        .member("runtime_name", accelerator.runtime_name)
        .member("devices", texts_of(accelerator.devices))
        .member("controls", texts_of(accelerator.controls))
        .end()
        .str();
}

} // namespace

void Accelerators::save(const std::string &path) const {
    json::Writer first(json::Writer::Style::verbatim);
    first.begin_object().member("closed", texts_of(closed)).member("warnings", warnings).end();
    std::vector<std::string> records{first.str()};
    for (const Accelerator &each : all)
        records.push_back(record_of(each));
    StateFile file(path, format_name);
    const Lock::Held held(file.lock(), Deadline(timeout_or_default()));
    file.replace(records);
}

Accelerators Accelerators::load(const std::string &path) {
    std::string why = "there is no such file from this boot";
    try {
        std::optional<Accelerators> found;
        StateFile(path, format_name).read([&](const json::Value &record) {
            if (found)
                found->all.push_back(accelerator_of(record));
            else
                found = {.closed = parse_rules(record.at("closed").strings()),
                         .warnings = record.at("warnings").strings()};
        });
        if (found)
            return *found;
    } catch (const Error &error) {
        if (error.code() != CGP_E_INVALID && error.code() != CGP_E_UNSUPPORTED)
            throw;
        why = error.what();
    }
    throw Error(CGP_E_GONE, fmt::format("cannot load the accelerators: {}", why),
                {.advice = "discover them again", .path = path});
}

} // namespace cgp
