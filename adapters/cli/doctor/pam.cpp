#include "doctor/pam.hpp"

#include "common/files.hpp"
#include "common/text.hpp"
#include "text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <sstream>
#include <utility>

namespace cli::doctor {
namespace {

class StackReader {
public:
    explicit StackReader(std::string directory) : directory_(std::move(directory)) {}

    // An "include" takes only the rules of its own type from the file; "@include" takes all.
    void read(const std::string &name, const std::string &only_type, unsigned depth) {
        const std::string path = name.starts_with('/') ? name : child_path(directory_, name);
        if (depth > 16 || ++files_ > 256)
            fail(fmt::format("{}: includes go past 16 levels or 256 files", path));
        std::istringstream lines(adapter::decode_text(
            adapter::read_file_if_present(path, size_t{1} << 20U).value_or(""), path));
        std::string rule;
        size_t number = 0;
        for (std::string line; std::getline(lines, line);) {
            ++number;
            rule += adapter::trim(line.substr(0, line.find('#')));
            if (rule.ends_with('\\'))
                rule.back() = ' ';
            else
                add(split(std::exchange(rule, ""), " \t"), fmt::format("{}:{}", path, number),
                    only_type, depth);
        }
    }

    std::vector<PamRule> take() { return std::move(rules_); }

private:
    void add(const std::vector<std::string> &words, const std::string &place,
             const std::string &only_type, unsigned depth) {
        if (words.size() >= 2 && words[0] == "@include") {
            read(words[1], only_type, depth + 1);
            return;
        }
        if (words.size() < 3)
            return;
        const std::string type = lower_case(words[0].substr(words[0].starts_with('-') ? 1 : 0));
        if (!only_type.empty() && type != only_type)
            return;
        if (const std::string control = lower_case(words[1]);
            control == "include" || control == "substack") {
            read(words[2], type, depth + 1);
            return;
        }
        // A control in brackets is several words.
        const auto module = std::find_if(words.begin() + 2, words.end(),
                                         [](const auto &word) { return word.ends_with(".so"); });
        if (module != words.end())
            rules_.push_back(
                {type, module->substr(module->rfind('/') + 1), {module + 1, words.end()}, place});
    }

    std::string directory_;
    std::vector<PamRule> rules_;
    unsigned files_ = 0;
};

} // namespace

std::vector<PamRule> read_pam_stack(const std::string &directory, const std::string &service) {
    StackReader reader(directory);
    reader.read(service, "", 0);
    return reader.take();
}

Finding judge_pam(const std::vector<PamRule> &stack, bool refuses_our_name) {
    const auto adopt = std::find_if(stack.begin(), stack.end(), [](const PamRule &rule) {
        return rule.module == "pam_slurm_adopt.so";
    });
    if (adopt == stack.end())
        return {"pam", Status::skipped, "sshd does not use pam_slurm_adopt"};
    for (const PamRule &rule : stack)
        if (rule.type == "session" && rule.module == "pam_systemd.so")
            return {"pam", Status::warning,
                    "pam_systemd moves ssh logins out of the job that pam_slurm_adopt put them "
                    "in, so they run unconfined",
                    fmt::format("Remove pam_systemd.so from sshd's stack, at {}.", rule.place)};
    const auto has = [&](const char *argument) {
        return std::count(adopt->arguments.begin(), adopt->arguments.end(), argument) > 0;
    };
    if (refuses_our_name && !has("action_unknown=allow") && !has("action_unknown=deny"))
        return {"pam", Status::warning,
                "under CgroupPlugin=cgroup/cgplugin, this pam_slurm_adopt refuses a user who has "
                "two jobs on the node",
                fmt::format("Load the plugin under the stock names, or set action_unknown at {}.",
                            adopt->place)};
    return {"pam", Status::ok, "sshd uses pam_slurm_adopt, without pam_systemd"};
}

Finding check_pam() {
    return judge_pam(read_pam_stack("/etc/pam.d", "sshd"), adoption_refuses_our_name());
}

} // namespace cli::doctor
