#include "node/ledger_format.hpp"

#include "base/text.hpp"
#include "model/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace cgp {
namespace {

// In the order of Holder::State, and of CGP_RESOURCE_*.
constexpr std::array<std::string_view, 5> state_names{"active", "suspended", "lending", "stuck",
                                                      "released"};
constexpr std::array<std::string_view, 4> resource_names{"cpus", "memory_bytes", "gpus", "mics"};

template <size_t Count>
uint32_t index_of(const std::array<std::string_view, Count> &names, std::string_view name) {
    const auto found = std::find(names.begin(), names.end(), name);
    if (found == names.end())
        throw invalid("the word", name, "is unknown", "");
    return static_cast<uint32_t>(found - names.begin());
}

// Lines such as "any cpus 2" and "1 memory_bytes 4096".
std::vector<std::string> lines_of(const Request &request) {
    std::vector<std::string> lines;
    for (const auto &[key, amount] : request.amounts())
        lines.push_back(fmt::format("{} {} {}",
                                    key.first == CGP_NODE_ANY ? "any" : std::to_string(key.first),
                                    resource_names.at(key.second - 1), amount));
    return lines;
}

Request request_of(const std::vector<std::string> &lines) {
    Request request;
    for (const std::string &line : lines) {
        auto words = split(line);
        const bool complete = words.size() == 3;
        words.resize(3);
        const auto node = parse_number(words[0]);
        const auto amount = parse_number(words[2]);
        if (!complete || !amount || (node ? *node > IdSet::largest : words[0] != "any"))
            throw invalid("the amount", line, "is not NODE RESOURCE NUMBER", "");
        request.add(node ? static_cast<int32_t>(*node) : CGP_NODE_ANY,
                    index_of(resource_names, words[1]) + 1, *amount);
    }
    return request;
}

} // namespace

std::string record_of(const std::string &name, const Holder &holder) {
    const Placement &placement = holder.placement;
    Request charges;
    for (const auto &[node, bytes] : placement.memory)
        charges.add(static_cast<int32_t>(node), CGP_RESOURCE_MEMORY_BYTES, bytes);
    json::Writer out(json::Writer::Style::verbatim);
    return out.begin_object()
        .member("name", name)
        .member("state", state_names.at(static_cast<size_t>(holder.state)))
        .member("request", lines_of(holder.request))
        .member("cpus", placement.cpus.str())
        .member("shared", placement.shared ? 1 : 0)
        .member("mems", placement.mems.str())
        .member("charges", lines_of(charges))
        .member("gpus", placement.gpus)
        .member("mics", placement.mics)
        .member("devices", texts_of(holder.devices))
        .member("placed_usec", holder.placed_usec)
        .member("bound", holder.bound ? 1 : 0)
        .end()
        .str();
}

Holder holder_of(const json::Value &record) {
    Holder holder{
        .state = static_cast<Holder::State>(index_of(state_names, record.at("state").string())),
        .request = request_of(record.at("request").strings()),
        .placement = {.cpus = IdSet::parse(record.at("cpus").string()),
                      .shared = record.at("shared").boolean(),
                      .mems = IdSet::parse(record.at("mems").string()),
                      .gpus = record.at("gpus").strings(),
                      .mics = record.at("mics").strings()},
        .placed_usec = record.at("placed_usec").unsigned_integer(),
        .bound = record.at("bound").boolean()};
    const Request charges = request_of(record.at("charges").strings());
    for (const uint32_t node : charges.nodes())
        holder.placement.memory[node] =
            charges.get(static_cast<int32_t>(node), CGP_RESOURCE_MEMORY_BYTES);
    holder.devices = parse_rules(record.at("devices").strings());
    return holder;
}

} // namespace cgp
