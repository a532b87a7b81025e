// A holder as it is stored, in the ledger and on its group. The format is in doc/placement.md.
#pragma once

#include "base/json.hpp"
#include "node/placement_model.hpp"

namespace cgp {

std::string record_of(const std::string &name, const Holder &holder);
// CGP_E_INVALID if it is damaged.
Holder holder_of(const json::Value &record);

} // namespace cgp
