// What stands behind the handles of node.h.
#pragma once

#include "api/handles.hpp"
#include "node/ledger.hpp"

namespace cgp::api {

// The arrays that the getters lend, by the set that each spells out.
using IdArrays = std::map<const IdSet *, std::vector<uint32_t>>;
IdArrays id_arrays_of(const Topology &topology);

} // namespace cgp::api

struct cgp_topology {
    cgp::Topology topology;
    cgp::api::IdArrays arrays = cgp::api::id_arrays_of(topology);
};
struct cgp_accelerators {
    cgp::Accelerators accelerators;
};
struct cgp_placement {
    cgp::Holder holder;
    std::string cpus = holder.placement.cpus.str();
    std::string mems = holder.placement.mems.str();
    std::vector<std::string> accelerators = holder.placement.accelerators();
};
struct cgp_ledger {
    cgp::Ledger ledger;
};

namespace cgp::api {

// Null past the end.
template <class Item>
const Item *item_at(const std::vector<Item> *items, size_t index) {
    return items != nullptr && index < items->size() ? &(*items)[index] : nullptr;
}

inline const char *text_at(const std::vector<std::string> *texts, size_t index) {
    const std::string *text = item_at(texts, index);
    return text != nullptr ? text->c_str() : nullptr;
}

} // namespace cgp::api
