// Removes the directories that were made for a root. Their maker may be killed, or may leave before
// others do, so each directory says in an extended attribute how it came to be.
#pragma once

#include "root/root.hpp"

namespace cgp {

struct Origin {
    bool temporary = false; // it goes when it is empty and no context has it open
    bool for_unit = false;  // on v1 it stands for a unit's cgroup, and goes with that
};
void write_origin(const Dir &dir, Origin origin);
Origin read_origin(const Dir &dir);

// While this descriptor is marked, no other context removes the directory.
void mark_in_use(const Dir &dir, bool in_use);
// False if it is in use, or has processes or children.
bool remove_if_unused(const std::string &path);
// Removes a temporary root and its temporary ancestors. The caller holds the root's lock.
void remove_temporary(const Hierarchy &hierarchy);
// Removes what stands for units that have ended, from the v1 hierarchies that systemd does not
// manage.
void remove_ended_units(const std::vector<Mount> &mounts);

} // namespace cgp
