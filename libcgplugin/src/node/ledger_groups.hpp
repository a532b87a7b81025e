// The groups that a ledger's holders run in: the truth that the file is checked against.
#pragma once

#include "group/group.hpp"
#include "node/placement_model.hpp"

namespace cgp {

// Without the leaf that holds the root's own processes.
std::vector<std::string> job_groups(const Group &parent);
// From whichever hierarchy has it, since the caller's controllers may have changed under the group.
std::optional<std::string> find_xattr(const Group &group, std::string_view name);

// Adopts the children that `holders` lacks, and drops or empties the holders that have ended.
void reconcile(const Group &parent, Holders &holders);
// False if there is no such group.
bool is_populated(const Group &parent, const std::string &name);
// Leaves a copy of the holder on its group, to rebuild from. 0 or an errno.
int copy_to_group(const Group &parent, const std::string &name, const Holder &holder);

} // namespace cgp
