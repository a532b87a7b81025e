// Shared memory that outlives its job: files in /dev/shm, and System V segments.
#pragma once

#include "events/tree.hpp"

namespace pbs {

// What ended jobs still hold of the memory for jobs.
uint64_t leftover_bytes(const Tree &tree);

class HeldByLeftovers : public cgp::Error {
    using Error::Error;
};
// Throws that if the job would need memory that leftovers hold.
void require_room_beside_leftovers(const Event &event, const Tree &tree, cgp_ledger *ledger,
                                   const JobSettings &settings, uint64_t capacity);

// Deletes the shared memory of the event's user, unless they have another job on this host.
void remove_leftovers(const Event &event, const Tree &tree, uid_t user, Reply &reply);

} // namespace pbs
