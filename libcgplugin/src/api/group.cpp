#include "api/handles.hpp"
#include "group/create.hpp"
#include "group/destroy.hpp"
#include "group/freezer.hpp"
#include "group/members.hpp"
#include "model/names.hpp"

#include <cerrno>

using namespace cgp;
using namespace cgp::api;

struct cgp_outcome {
    cgp_stats stats;
    cgp_verdict verdict;
    std::vector<int32_t> survivors;
};

namespace {

DirPtr control_directory(cgp_group *handle, uint32_t controller, const char *file) {
    check_component("the control file", need_text(file, "the file name"));
    const Group &group = group_at(handle);
    return group.dir(group.need(controller));
}

Error no_such_file(const Dir &dir, const char *file) {
    const Error error = os_error(ENOENT, "cannot open a control file", join(dir.path(), file));
    return dir.alive() ? error.explained(CGP_E_UNSUPPORTED, "check its name and its controller")
                       : error;
}

} // namespace

int cgp_group_create(cgp_group *parent, const char *name, const cgp_group_options *options,
                     cgp_group **group, cgp_error **error) {
    return produce(group, error, [&] {
        const auto given = read_options(options);
        return create(group_at(parent), need_text(name, "the group name"),
                      {known_bits(given.flags, CGP_CREATE_SHARED, "the flags") != 0,
                       known_bits(given.controllers, CGP_CONTROLLER_PERF_EVENT, "the controllers"),
                       // A dry run would leave a group without its limits.
                       known_bits(given.apply_flags, CGP_APPLY_FORCE, "the apply flags"),
                       given.limits != nullptr ? &given.limits->limits : nullptr,
                       given.devices != nullptr ? &given.devices->request : nullptr});
    });
}

int cgp_group_open(cgp_group *parent, const char *path, cgp_group **group, cgp_error **error) {
    return produce(group, error,
                   [&] { return group_at(parent).open(need_text(path, "the path")); });
}

void cgp_group_close(cgp_group *group) {
    delete group;
}

int cgp_group_children(cgp_group *group, char ***names, size_t *count, cgp_error **error) {
    return guard(error, [&] { export_list(group_at(group).children(), names, count); });
}

const char *cgp_group_name(const cgp_group *group) {
    return group != nullptr ? group->group->name().c_str() : "";
}

int cgp_group_directory(cgp_group *group, uint32_t controller, char **path, cgp_error **error) {
    return guard(error, [&] {
        char *&out = need(path, "the path to set");
        const Group &at = group_at(group);
        out = export_text(join(at.need(controller).hierarchy->dir->path(), at.name()));
    });
}

int cgp_group_cgroup_path(cgp_group *group, uint32_t controller, char **path, cgp_error **error) {
    return guard(error, [&] {
        char *&out = need(path, "the path to set");
        const Group &at = group_at(group);
        out = export_text(at.path(at.need(controller)));
    });
}

int cgp_group_state(cgp_group *group, uint32_t *state, cgp_error **error) {
    return cgp_group_some_state(group, UINT32_MAX, state, error);
}

int cgp_group_some_state(cgp_group *group, uint32_t which, uint32_t *state, cgp_error **error) {
    return guard(error,
                 [&] { need(state, "the state to set") = state_of(group_at(group), which); });
}

int cgp_group_read(cgp_group *group, uint32_t controller, const char *file, char **text,
                   cgp_error **error) {
    return guard(error, [&] {
        char *&out = need(text, "the text to set");
        const DirPtr dir = control_directory(group, controller, file);
        const auto content = dir->try_read_list(file);
        if (!content)
            throw no_such_file(*dir, file);
        out = export_text(*content);
    });
}

int cgp_group_write(cgp_group *group, uint32_t controller, const char *file, const char *text,
                    cgp_error **error) {
    return guard(error, [&] {
        const DirPtr dir = control_directory(group, controller, file);
        group_at(group).context().check_writable();
        if (!dir->has(file))
            throw no_such_file(*dir, file);
        // It may change the controllers of the children.
        group_at(group).enabled = 0;
        dir->write(file, need_text(text, "the text"));
    });
}

int cgp_group_delegate(cgp_group *group, uint32_t uid, uint32_t gid, cgp_error **error) {
    return guard(error, [&] { delegate(group_at(group), uid, gid); });
}

int cgp_group_destroy(cgp_group *group, const cgp_destroy_options *options, cgp_outcome **outcome,
                      cgp_error **error) {
    return guard(error, [&] {
        const auto given = read_options(options, offsetof(cgp_destroy_options, max_rss_kib));
        const uint32_t what = given.sample != 0 ? given.sample : uint32_t{CGP_SAMPLE_ALL};
        auto handle = outcome != nullptr ? std::make_unique<cgp_outcome>() : nullptr;
        Outcome result = destroy(group_at(group),
                                 {known_bits(given.flags, CGP_DESTROY_RECLAIM, "the flags") != 0,
                                  given.timeout_ms, handle ? what : 0, given.max_rss_kib * KiB});
        if (outcome != nullptr) {
            *handle = {{result.stats}, {std::move(result.verdict)}, std::move(result.survivors)};
            *outcome = handle.release();
        }
        if (result.failure)
            throw Error(*result.failure);
    });
}

int cgp_group_remove(cgp_group *group, cgp_error **error) {
    return guard(error, [&] { remove_empty(group_at(group)); });
}

const cgp_stats *cgp_outcome_stats(const cgp_outcome *outcome) {
    return outcome != nullptr ? &outcome->stats : nullptr;
}

const cgp_verdict *cgp_outcome_verdict(const cgp_outcome *outcome) {
    return outcome != nullptr ? &outcome->verdict : nullptr;
}

const int32_t *cgp_outcome_survivors(const cgp_outcome *outcome, size_t *count) {
    if (count != nullptr)
        *count = outcome != nullptr ? outcome->survivors.size() : 0;
    return outcome != nullptr ? outcome->survivors.data() : nullptr;
}

void cgp_outcome_free(cgp_outcome *outcome) {
    delete outcome;
}
