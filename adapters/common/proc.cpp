#include "common/proc.hpp"

#include "base/files.hpp"
#include "common/handles.hpp"
#include "common/text.hpp"

#include <boost/filesystem/operations.hpp>
#include <fcntl.h>
#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace adapter {
namespace {

thread_local KeptProcessFiles *kept_files = nullptr;

// If the main thread has ended, only the others tell the truth about the process.
std::string live_thread_file(int32_t pid, const std::string &name) {
    if (status_field(process_file(pid, "status"), "State") == "Z")
        for (const int32_t thread : ids_in(fmt::format("/proc/{}/task", pid)))
            if (thread != pid)
                return process_file(pid, fmt::format("task/{}/{}", thread, name));
    return process_file(pid, name);
}

} // namespace

KeptProcessFiles::KeptProcessFiles(size_t most) : most_(most) {
    kept_files = this;
}

KeptProcessFiles::~KeptProcessFiles() {
    kept_files = nullptr;
}

std::string KeptProcessFiles::read(const std::string &path) {
    std::string text;
    used_.insert(unused_.extract(path));
    // A kept file fails once its process has ended, even if another has the pid by then.
    if (const auto kept = used_.find(path);
        kept != used_.end() && cgp::read_record(kept->second.get(), text) == 0)
        return text;
    used_.erase(path);
    cgp::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    if (!file || cgp::read_record(file.get(), text) != 0)
        return "";
    if (used_.size() + unused_.size() < most_)
        used_.emplace(path, std::move(file));
    return text;
}

void KeptProcessFiles::close_unused() {
    unused_ = std::exchange(used_, {});
}

std::vector<int32_t> ids_in(const std::string &directory) {
    std::vector<int32_t> ids;
    try {
        for (const std::string &name : cgp::names_in(directory))
            if (const auto id = cgp::whole_number(name))
                ids.push_back(static_cast<int32_t>(*id));
    } catch (const cgp::Error &) {
        return {}; // another user's
    }
    std::sort(ids.begin(), ids.end());
    return ids;
}

std::string process_file(int32_t pid, const std::string &name) {
    const std::string path = fmt::format("/proc/{}/{}", pid, name);
    // These come whole in one read.
    const bool one_record = name == "status" || name == "comm" || name == "cmdline";
    if (one_record && kept_files != nullptr)
        return kept_files->read(path);
    const cgp::Fd file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
    std::string text;
    const bool read =
        file && (one_record ? cgp::read_record(file.get(), text)
                            : cgp::read_to_end(file.get(), text, size_t{16} << 20U)) == 0;
    return read ? text : "";
}

std::string status_field(const std::string &status, const std::string &key) {
    const size_t line = status.find("\n" + key + ":");
    if (line == std::string::npos)
        return "";
    const std::string_view rest =
        cgp::trim(std::string_view(status).substr(line + key.size() + 2, 32));
    return std::string(rest.substr(0, rest.find_first_of(" \t\n")));
}

bool is_stopped(int32_t pid) {
    const std::string state = status_field(live_thread_file(pid, "status"), "State");
    return state == "T" || state == "t";
}

std::string process_name(int32_t pid) {
    const std::string name = process_file(pid, "comm");
    return name.substr(0, name.rfind('\n'));
}

std::optional<uint32_t> process_user(int32_t pid) {
    return cgp::whole_number(status_field(process_file(pid, "status"), "Uid"));
}

int32_t process_parent(int32_t pid) {
    return static_cast<int32_t>(
        cgp::whole_number(status_field(process_file(pid, "status"), "PPid")).value_or(0));
}

std::vector<std::string> process_cgroups(int32_t pid) {
    std::vector<std::string> paths;
    for (const std::string &line : split(live_thread_file(pid, "cgroup"), "\n"))
        if (const size_t colon = line.find(":/"); colon != std::string::npos)
            paths.push_back(line.substr(colon + 1));
    std::stable_sort(paths.begin(), paths.end(), [](const auto &one, const auto &other) {
        return split(one, "/").size() > split(other, "/").size();
    });
    return paths;
}

std::set<std::string> process_sockets(int32_t pid) {
    constexpr std::string_view prefix = "socket:[";
    const std::string directory = fmt::format("/proc/{}/fd", pid);
    std::set<std::string> inodes;
    for (const int32_t fd : ids_in(directory)) {
        boost::system::error_code closed;
        const std::string target =
            boost::filesystem::read_symlink(fmt::format("{}/{}", directory, fd), closed).string();
        if (target.starts_with(prefix))
            inodes.insert(target.substr(prefix.size(), target.size() - prefix.size() - 1));
    }
    return inodes;
}

std::vector<int32_t> daemons_named(const std::string &name) {
    auto pids = ids_in("/proc");
    std::erase_if(pids,
                  [&](int32_t pid) { return process_name(pid) != name || process_user(pid) != 0; });
    return pids;
}

} // namespace adapter
