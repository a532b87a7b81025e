// Which of the node's jobs a login goes to.
#pragma once

#include "common/schedulers/scheduler.hpp"

#include <functional>

namespace adapter::pam {

// Why the user may not log in, in words for the user.
class Refusal : public std::runtime_error {
    using std::runtime_error::runtime_error;
};

struct Choice {
    Job job;
    const char *reason; // for the log
};

using Log = std::function<void(const std::string &)>;

// Throws Refusal unless the user has a running job. Jobs that cannot be examined go to `log`.
Choice choose_job(const CgroupTree &tree, uint32_t user,
                  const std::optional<Connection> &connection, const Log &log);

// Throws Refusal unless the job is still the user's, and still runs.
void require_running(const CgroupTree &tree, const Job &job, uint32_t user);

} // namespace adapter::pam
