#include "rig/job.hpp"

#include <algorithm>

namespace rig {
namespace {

cgp_group_options holding(const Limits &limits, const cgp_devices *devices) {
    auto settings = options<cgp_group_options>();
    settings.limits = limits;
    settings.devices = devices;
    return settings;
}

cgp_context_options masking(cgp_context_options settings, uint32_t features) {
    settings.masked_features = features;
    return settings;
}

} // namespace

Job Job::create(const std::string &name, const Limits &limits, const cgp_devices *devices) const {
    return create_with(name, holding(limits, devices));
}

Job Job::create_with(const std::string &name, const cgp_group_options &settings) const {
    return Job(make<adapter::Group>(cgp_group_create, *this, name.c_str(), &settings));
}

Result Job::try_create(const std::string &name, const Limits &limits,
                       const cgp_devices *devices) const {
    const cgp_group_options settings = holding(limits, devices);
    return attempt_make<adapter::Group>(cgp_group_create, *this, name.c_str(), &settings);
}

Job Job::open(const std::string &path) const {
    return Job(make<adapter::Group>(cgp_group_open, *this, path.c_str()));
}

Names Job::children() const {
    return adapter::array<std::string, char *>(cgp_group_children, *this);
}

Result Job::limit(const Limits &limits, uint32_t flags) const {
    return attempt(cgp_group_limit, *this, limits, flags);
}

Limits Job::limits(uint32_t flags) const {
    Limits found;
    call(cgp_group_limits, *this, flags, found);
    return found;
}

Result Job::set_devices(const Policy &policy) const {
    return attempt(cgp_group_set_devices, *this, policy);
}

Process Job::spawn(const Names &command, cgp_spawn_options settings) const {
    return Process([&](const Process::Stdio &stdio) {
        settings.flags |= CGP_SPAWN_STDIO;
        std::copy(stdio.begin(), stdio.end(), settings.stdio);
        int32_t pid = 0;
        call(cgp_group_spawn, *this, argv_of(command).data(), &settings, &pid);
        return pid;
    });
}

Process Job::start(const std::string &actions) const {
    return spawn(load_command(actions), options<cgp_spawn_options>());
}

std::string Job::run(const std::string &actions) const {
    return start(actions).finish();
}

Process Job::hold(const std::string &actions) const {
    return start(actions + (actions.empty() ? "" : " ") + "ready pause").ready();
}

Result Job::attach(const Pids &pids, uint32_t flags) const {
    auto settings = options<cgp_attach_options>();
    settings.flags = flags;
    return attempt(cgp_group_attach, *this, pids.data(), pids.size(), &settings);
}

Pids Job::pids(uint32_t flags) const {
    return adapter::array<int32_t>(cgp_group_pids, *this, flags);
}

bool Job::holds(int pid) const {
    uint32_t contained = 0;
    call(cgp_group_contains, *this, pid, &contained);
    return contained == 1;
}

uint32_t Job::state() const {
    uint32_t bits = 0;
    call(cgp_group_state, *this, &bits);
    return bits;
}

Sample Job::sample(uint32_t what) const {
    const auto stats = make<adapter::Stats>(cgp_stats_new);
    call(cgp_group_sample, *this, what, stats.get());
    return Sample(stats.get());
}

Verdict Job::verdict() const {
    return Verdict(make<adapter::Verdict>(cgp_group_verdict, *this).get());
}

Outcome Job::destroy(uint32_t flags, uint32_t timeout_ms) const {
    auto settings = options<cgp_destroy_options>();
    settings.flags = flags;
    settings.timeout_ms = timeout_ms;
    cgp_outcome *raw = nullptr;
    const Result result = attempt(cgp_group_destroy, *this, &settings, &raw);
    const adapter::Outcome owner(raw);
    // Only a test that sets a deadline expects to meet it.
    if (result != CGP_OK && (result != CGP_E_TIMED_OUT || timeout_ms == 0))
        throw cgp::Error(result.code, result.message);
    size_t count = 0;
    const int32_t *survivors = cgp_outcome_survivors(raw, &count);
    return {result, Sample(cgp_outcome_stats(raw)), Verdict(cgp_outcome_verdict(raw)),
            Pids(survivors, survivors + count)};
}

std::string Job::directory(uint32_t controller) const {
    return adapter::text(cgp_group_directory, *this, controller);
}

std::string Job::cgroup_path(uint32_t controller) const {
    return adapter::text(cgp_group_cgroup_path, *this, controller);
}

std::string Job::read(uint32_t controller, const std::string &file) const {
    const std::string text = adapter::text(cgp_group_read, *this, controller, file.c_str());
    return text.substr(0, text.find_last_not_of('\n') + 1);
}

Context::Context(const cgp_context_options &settings)
    : Shared(make<adapter::Context>(cgp_context_open, &settings)) {}

Result Context::attempt(const cgp_context_options &settings) {
    return attempt_make<adapter::Context>(cgp_context_open, &settings);
}

Job Context::root() const {
    return Job(make<adapter::Group>(cgp_context_root, *this));
}

uint32_t Context::features() const {
    uint32_t bits = 0;
    call(cgp_context_features, *this, &bits);
    return bits;
}

cgp_context_options rooted(uint32_t root, uint32_t flags) {
    auto settings = options<cgp_context_options>();
    settings.root = root;
    settings.flags = flags;
    settings.timeout_ms = std::chrono::milliseconds(patience).count();
    return settings;
}

cgp_context_options rooted_at(const std::string &path, uint32_t flags) {
    cgp_context_options settings = rooted(CGP_ROOT_PATH, flags);
    settings.path = path.c_str();
    return settings;
}

Sandbox::Sandbox(uint32_t masked_features)
    : settings(masking(rooted_at(area.path(), CGP_CONTEXT_CREATE | CGP_CONTEXT_ENABLE_ANCESTORS),
                       masked_features)),
      context(settings), root(context.root()) {}

Limits memory_limit(const std::string &size) {
    return {{CGP_LIMIT_MEMORY_MAX_BYTES, size}, {CGP_LIMIT_SWAP_MAX_BYTES, "0"}};
}

} // namespace rig
