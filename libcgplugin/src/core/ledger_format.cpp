#include "core/ledger_format.hpp"

#include "model/error.hpp"
#include "model/text.hpp"

#include <fmt/core.h>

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
Record::List lines_of(const Request &request) {
    Record::List lines;
    for (const auto &[key, amount] : request.amounts())
        lines.push_back(fmt::format("{} {} {}",
                                    key.first == CGP_NODE_ANY ? "any" : std::to_string(key.first),
                                    resource_names.at(key.second - 1), amount));
    return lines;
}

Request request_of(const Record::List &lines) {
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

Record record_of(const std::string &name, const Holder &holder) {
    const Placement &placement = holder.placement;
    Request charges;
    for (const auto &[node, bytes] : placement.memory)
        charges.add(static_cast<int32_t>(node), CGP_RESOURCE_MEMORY_BYTES, bytes);
    return {{{"name", name},
             {"state", std::string(state_names.at(static_cast<size_t>(holder.state)))},
             {"request", lines_of(holder.request)},
             {"cpus", placement.cpus.str()},
             {"shared", uint64_t{placement.shared}},
             {"mems", placement.mems.str()},
             {"charges", lines_of(charges)},
             {"gpus", placement.gpus},
             {"mics", placement.mics},
             {"devices", texts_of(holder.devices)},
             {"placed_usec", holder.placed_usec},
             {"bound", uint64_t{holder.bound}}}};
}

Holder holder_of(const Record &record) {
    Holder holder{.state = static_cast<Holder::State>(index_of(state_names, record.text("state"))),
                  .request = request_of(record.list("request")),
                  .placement = {.cpus = IdSet::parse(record.text("cpus")),
                                .shared = record.number("shared") != 0,
                                .mems = IdSet::parse(record.text("mems")),
                                .gpus = record.list("gpus"),
                                .mics = record.list("mics")},
                  .placed_usec = record.number("placed_usec"),
                  .bound = record.number("bound") != 0};
    const Request charges = request_of(record.list("charges"));
    for (const uint32_t node : charges.nodes())
        holder.placement.memory[node] =
            charges.get(static_cast<int32_t>(node), CGP_RESOURCE_MEMORY_BYTES);
    holder.devices = parse_rules(record.list("devices"));
    return holder;
}

} // namespace cgp
