#include "slurm/groups.hpp"

namespace adapter::slurm {

Group create_group(cgp_group *parent, const std::string &name, uint32_t flags,
                   uint32_t controllers) {
    auto how = options<cgp_group_options>();
    how.flags = flags;
    how.controllers = controllers;
    return make<Group>(cgp_group_create, parent, name.c_str(), &how);
}

Group find_group(cgp_group *parent, const std::string &path) {
    return make_unless_gone<Group>(cgp_group_open, parent, path.c_str());
}

void attach(cgp_group *group, int32_t pid, uint32_t controllers) {
    auto how = options<cgp_attach_options>();
    how.flags = CGP_ATTACH_EXACT | CGP_ATTACH_SKIP_GONE;
    how.controllers = controllers;
    call(cgp_group_attach, group, &pid, size_t{1}, &how);
}

void set_limits(cgp_group *group, const LimitValues &values, uint32_t flags) {
    const auto limits = make<Limits>(cgp_limits_new);
    for (const auto &[key, value] : values)
        call(cgp_limits_set, limits.get(), key, uint64_t{0}, value);
    call(cgp_group_limit, group, limits.get(), flags);
}

void set_limit(cgp_group *group, uint32_t key, const std::string &value) {
    const auto limits = make<Limits>(cgp_limits_new);
    call(cgp_limits_set_text, limits.get(), key, uint64_t{0}, value.c_str());
    call(cgp_group_limit, group, limits.get(), 0U);
}

void attempt(const std::string &what, const std::function<void()> &work, Level level) {
    try {
        work();
    } catch (const std::exception &failure) {
        log(level, "cannot " + what + ": " + failure.what());
    }
}

} // namespace adapter::slurm
