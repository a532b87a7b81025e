#include "mcfloat/state.hpp"

#include "base/files.hpp"
#include "base/lock.hpp"
#include "common/handles.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <cerrno>

namespace mcfloat {
namespace {

namespace json = cgp::json;
constexpr int state_version = 1;

constexpr std::pair<const char *, int64_t Counts::*> count_keys[] = {
    {"candidates", &Counts::candidates},         {"slots", &Counts::slots},
    {"draining_nodes", &Counts::draining_nodes}, {"draining_slots", &Counts::draining_slots},
    {"dedicated", &Counts::dedicated},           {"underpopulated", &Counts::underpopulated},
    {"too_few_jobs", &Counts::too_few}};

State read_state(const json::Value &root) {
    if (root.at("version").integer() != state_version)
        root.at("version").fail("this mcfloat reads version 1");
    Memory memory{root.at("time").integer(0), root.at("last_demand").integer(0),
                  root.at("too_few_jobs").strings()};
    std::sort(memory.too_few.begin(), memory.too_few.end());
    State state{std::move(memory), std::nullopt, ""};
    if (const json::Value *run = root.find("last_run")) {
        LastRun last{run->at("time").integer(0), run->at("waiting_jobs").integer(0), {}};
        for (const auto &[key, field] : count_keys)
            last.counts.*field = run->at(key).integer(0);
        state.last_run = last;
    }
    return state;
}

} // namespace

void write_counts(json::Writer &out, const Counts &counts) {
    for (const auto &[key, field] : count_keys)
        out.member(key, counts.*field);
}

State load_state(const std::string &path) {
    try {
        return read_state(json::parse_file(path, {.max_bytes = size_t{16} << 20U}));
    } catch (const cgp::Error &error) {
        return {std::nullopt, std::nullopt, error.what()};
    }
}

void save_state(const std::string &path, const Memory &memory,
                const std::optional<LastRun> &last_run) {
    json::Writer out(json::Writer::Style::pretty);
    out.begin_object().member("version", state_version).member("time", memory.time);
    out.member("last_demand", memory.last_demand).member("too_few_jobs", memory.too_few);
    if (last_run) {
        out.key("last_run").begin_object().member("time", last_run->time);
        out.member("waiting_jobs", last_run->waiting_jobs);
        write_counts(out, last_run->counts);
        out.end();
    }
    cgp::replace_file(path, out.end().str() + "\n");
}

cgp::Fd lock_state(const std::string &path) {
    // Nagios reads the state as another user, whatever our umask.
    const std::string directory = path.substr(0, path.rfind('/') + 1);
    if (mkdir(directory.c_str(), 0755) == 0 ? chmod(directory.c_str(), 0755) != 0 : errno != EEXIST)
        throw cgp::file_error(errno, "make the state directory", directory);

    return cgp::lock_file(path + ".lock");
}

} // namespace mcfloat
