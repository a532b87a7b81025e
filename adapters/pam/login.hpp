// Putting the calling process into a job, and keeping it there until it has forked the session.
#pragma once

#include "common/schedulers/scheduler.hpp"

namespace adapter::pam {

struct Login {
    uint32_t user;
    Job job;
    LoginPlace place;
};

// All of the node's cgroups, in every tree.
CgroupTree open_cgroups();

// It may be repeated, and then undoes any move since.
void enter(const CgroupTree &tree, const Login &login);

// A later module, such as pam_systemd, may move the process, and PAM calls no module after the
// last. So from now on the process enters again whenever it forks. If it cannot, the child exits.
void hold(Login login);
// Null unless this process holds one.
const Login *held_login();
void release();

} // namespace adapter::pam
