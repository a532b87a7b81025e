#include "api/handles.hpp"
#include "group/attach.hpp"
#include "group/freezer.hpp"
#include "group/kill.hpp"
#include "group/members.hpp"
#include "host/child.hpp"

#include <cerrno>

using namespace cgp;
using namespace cgp::api;

struct cgp_entry {
    std::vector<Fd> procs_files;
};

namespace {

cgp_attach_options attach_options(const cgp_attach_options *options) {
    const auto given = read_options(options);
    known_bits(given.flags, CGP_ATTACH_AS_JOB, "the flags");
    known_bits(given.controllers, CGP_CONTROLLER_PERF_EVENT, "the controllers");
    return given;
}

} // namespace

int cgp_group_attach(cgp_group *group, const int32_t *pids, size_t count,
                     const cgp_attach_options *options, cgp_error **error) {
    return guard(error, [&] {
        if (count > 0)
            need(pids, "the array of pids");
        attach(group_at(group), {pids, count}, attach_options(options));
    });
}

int cgp_group_attach_session(cgp_group *group, int32_t session, const cgp_attach_options *options,
                             cgp_error **error) {
    return guard(error, [&] { attach_session(group_at(group), session, attach_options(options)); });
}

int cgp_group_pids(cgp_group *group, uint32_t flags, int32_t **pids, size_t *count,
                   cgp_error **error) {
    return guard(error, [&] {
        export_array(
            pids_of(group_at(group), known_bits(flags, CGP_PIDS_ONE_HIERARCHY, "the flags")), pids,
            count);
    });
}

int cgp_group_contains(cgp_group *group, int32_t pid, uint32_t *contained, cgp_error **error) {
    return guard(error, [&] {
        need(contained, "the answer to set") = contains(group_at(group), pid) ? 1 : 0;
    });
}

int cgp_entry_open(cgp_group *group, cgp_entry **entry, cgp_error **error) {
    return produce(entry, error, [&] { return open_entry(group_at(group)); });
}

int cgp_entry_enter(const cgp_entry *entry) {
    const int failure = entry != nullptr ? enter_cgroups(entry->procs_files) : EINVAL;
    if (failure == 0)
        return CGP_OK;
    errno = failure;
    return category_of(failure);
}

void cgp_entry_close(cgp_entry *entry) {
    delete entry;
}

int cgp_group_spawn(cgp_group *group, const char *const *argv, const cgp_spawn_options *options,
                    int32_t *pid, cgp_error **error) {
    return guard(error, [&] {
        int32_t &out = need(pid, "the pid to set");
        need_text(need(argv, "argv"), "argv[0]");
        const auto given = read_options(options, offsetof(cgp_spawn_options, blocked_signals));
        known_bits(given.flags, CGP_SPAWN_PRIVATE_TMP, "the flags");
        // To the kernel, -1 means to stay root.
        if ((given.flags & CGP_SPAWN_SET_USER) != 0 &&
            (given.uid == UINT32_MAX || given.gid == UINT32_MAX))
            throw invalid("the user or group", "-1", "does not exist", "look the job's owner up");
        out = spawn(group_at(group), argv, given);
    });
}

int cgp_group_freeze(cgp_group *group, uint32_t timeout_ms, cgp_error **error) {
    return guard(error,
                 [&] { freeze(group_at(group), group_at(group).context().deadline(timeout_ms)); });
}

int cgp_group_thaw(cgp_group *group, cgp_error **error) {
    return guard(error, [&] { thaw(group_at(group)); });
}

int cgp_group_signal(cgp_group *group, int32_t signal_number, cgp_error **error) {
    return guard(error, [&] { send_signal(group_at(group), signal_number); });
}

int cgp_group_kill(cgp_group *group, uint32_t timeout_ms, cgp_error **error) {
    return guard(
        error, [&] { cgp::kill(group_at(group), group_at(group).context().deadline(timeout_ms)); });
}
