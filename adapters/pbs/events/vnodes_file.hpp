// The vnodes as the start-up event made them. The hook file reads their names too.
#pragma once

#include "events/message.hpp"
#include "rules/machine.hpp"

namespace pbs {

void save_vnodes(const Event &event, const std::vector<Vnode> &vnodes);
// None if the file is missing or damaged.
std::vector<Vnode> load_vnodes(const Event &event);

} // namespace pbs
