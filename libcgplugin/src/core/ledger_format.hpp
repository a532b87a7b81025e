// A holder as it is stored, in the ledger and on its group. The format is in doc/placement.md.
#pragma once

#include "core/placement_model.hpp"
#include "sys/state.hpp"

namespace cgp {

Record record_of(const std::string &name, const Holder &holder);
// CGP_E_INVALID if it is damaged.
Holder holder_of(const Record &record);

} // namespace cgp
