#include "doctor/pam.hpp"

#include "base/files.hpp"
#include "base/subprocess.hpp"
#include "system.hpp"

#include <boost/filesystem/operations.hpp>

#include <sstream>
#include <utility>

namespace cli::doctor {
namespace {

class StackReader {
public:
    explicit StackReader(std::string directory) : directory_(std::move(directory)) {}

    // An "include" takes only the rules of its own type from the file; "@include" takes all.
    void read(const std::string &name, const std::string &only_type, unsigned depth) {
        const std::string path = name.starts_with('/') ? name : cgp::join(directory_, name);
        if (depth > 16 || ++files_ > 256)
            fail(fmt::format("{}: includes go past 16 levels or 256 files", path));
        std::istringstream lines(
            cgp::plain_text(cgp::read_input_if_present(path, size_t{1} << 20U).value_or(""), path));
        std::string rule;
        size_t number = 0;
        for (std::string line; std::getline(lines, line);) {
            ++number;
            rule += cgp::trim(line.substr(0, line.find('#')));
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
        const std::string type = lowercase(words[0].substr(words[0].starts_with('-') ? 1 : 0));
        if (!only_type.empty() && type != only_type)
            return;
        if (const std::string control = lowercase(words[1]);
            control == "include" || control == "substack") {
            read(words[2], type, depth + 1);
            return;
        }
        // A control in brackets is several words.
        const auto module = std::find_if(words.begin() + 2, words.end(),
                                         [](const auto &word) { return word.ends_with(".so"); });
        if (module != words.end())
            rules_.push_back({type,
                              lowercase(join({words.begin() + 1, module}, " ")),
                              std::string(cgp::last_of(*module)),
                              {module + 1, words.end()},
                              place});
    }

    std::string directory_;
    std::vector<PamRule> rules_;
    unsigned files_ = 0;
};

constexpr const char *our_module = "pam_cgplugin.so";

Finding failure(const std::string &summary, const std::string &advice) {
    return {"pam", Status::failure, summary, advice};
}

const PamRule *find_rule(const std::vector<PamRule> &stack, std::string_view module,
                         std::string_view type = "") {
    const auto found = std::ranges::find_if(stack, [&](const PamRule &rule) {
        return rule.module == module && (type.empty() || rule.type == type);
    });
    return found != stack.end() ? &*found : nullptr;
}

std::optional<Finding> judge_adoption(const PamRule &adopt, bool with_ours, const PamHost &host) {
    const auto has = [&](const char *argument) {
        return std::ranges::count(adopt.arguments, argument) > 0;
    };
    const std::string change =
        with_ours ? fmt::format("Remove the line at {}, or make it 'optional'.", adopt.place)
                  : fmt::format("Install {0}. Replace the line at {1} with 'account {2} {0}', and "
                                "add 'session required {0}' at the end of /etc/pam.d/sshd. Give "
                                "both exempt=GROUP,... for those who need no job.",
                                our_module, adopt.place,
                                adopt.control == "sufficient" ? "sufficient" : "required");
    const bool allows = has("action_unknown=allow");
    if (allows && !with_ours)
        return failure("with action_unknown=allow, the login of a user who has two jobs on the "
                       "node runs unconfined",
                       change);
    if (allows || !host.adoption_refuses_our_name || has("action_unknown=deny") ||
        (with_ours && adopt.control == "optional"))
        return std::nullopt;
    return failure("under CgroupPlugin=cgroup/cgplugin, this pam_slurm_adopt refuses a user who "
                   "has two jobs on the node",
                   change);
}

// Under keyboard-interactive authentication sshd runs the account stack in a process that ends
// again, so the session rule is the one that confines.
std::optional<Finding> judge_our_session(const std::vector<PamRule> &stack) {
    const PamRule *ours = find_rule(stack, our_module, "session");
    if (ours == nullptr)
        return failure(
            "sshd has no session rule for pam_cgplugin, so some logins run unconfined",
            fmt::format("Add 'session required {}' at the end of /etc/pam.d/sshd.", our_module));
    if (ours->control != "required" && ours->control != "requisite")
        return failure("a login that pam_cgplugin cannot confine may go on unconfined",
                       fmt::format("Make the rule at {} 'required'.", ours->place));
    for (const PamRule *rule = stack.data(); rule != ours; ++rule)
        if (rule->type == "session" &&
            (rule->control == "sufficient" || rule->control.find("=done") != std::string::npos))
            return failure(
                "an earlier session rule can skip pam_cgplugin",
                fmt::format("Move the rule at {} before that at {}.", ours->place, rule->place));
    return std::nullopt;
}

// The default differs among distributions, so the running logind is asked.
bool logind_removes_ipc() {
    const auto answer = cgp::run_program(
        {{"busctl", "get-property", "org.freedesktop.login1", "/org/freedesktop/login1",
          "org.freedesktop.login1.Manager", "RemoveIPC"},
         std::chrono::seconds(30),
         4096});
    return cgp::trim(answer.output) != "b false";
}

} // namespace

std::vector<PamRule> read_pam_stack(const std::string &directory, const std::string &service) {
    StackReader reader(directory);
    reader.read(service, "", 0);
    return reader.take();
}

Finding judge_pam(const std::vector<PamRule> &stack, const PamHost &host) {
    const PamRule *adopt = find_rule(stack, "pam_slurm_adopt.so");
    const PamRule *systemd = find_rule(stack, "pam_systemd.so", "session");
    const bool ours = find_rule(stack, our_module) != nullptr;
    if (adopt == nullptr && !ours)
        return {"pam", Status::skipped, "sshd uses neither pam_cgplugin nor pam_slurm_adopt"};
    if (const auto fault = ours ? judge_our_session(stack) : std::nullopt)
        return *fault;
    if (const auto fault = adopt != nullptr ? judge_adoption(*adopt, ours, host) : std::nullopt)
        return *fault;
    if (systemd != nullptr && !ours)
        return {"pam", Status::warning,
                "pam_systemd moves ssh logins out of the job that pam_slurm_adopt put them in, so "
                "they run unconfined",
                fmt::format("Remove pam_systemd.so from sshd's stack, at {}.", systemd->place)};
    if (systemd != nullptr && host.logind_removes_ipc)
        return {"pam", Status::failure,
                "with pam_systemd, logind deletes the shared memory of a user's running jobs when "
                "the user's last login ends",
                fmt::format("Set RemoveIPC=no in /etc/systemd/logind.conf and restart "
                            "systemd-logind, or remove the rule at {}.",
                            systemd->place)};
    if (systemd != nullptr && host.has_user_managers)
        return {"pam", Status::warning,
                "pam_cgplugin keeps ssh logins in their jobs, but pam_systemd gives each user a "
                "service manager, and 'systemd-run --user' starts programs outside the job",
                fmt::format("Run 'systemctl mask user@.service', or remove the rule at {}.",
                            systemd->place)};
    return {"pam", Status::ok,
            ours ? "pam_cgplugin puts ssh logins into jobs"
                 : "sshd uses pam_slurm_adopt, without pam_systemd"};
}

Finding check_pam() {
    boost::system::error_code not_a_link;
    const bool masked = boost::filesystem::read_symlink("/etc/systemd/system/user@.service",
                                                        not_a_link) == "/dev/null";
    const auto stack = read_pam_stack("/etc/pam.d", "sshd");
    const bool with_logind = systemd_is_running() && find_rule(stack, our_module) != nullptr &&
                             find_rule(stack, "pam_systemd.so", "session") != nullptr;
    return judge_pam(stack, {adoption_refuses_our_name(), with_logind && !masked,
                             with_logind && logind_removes_ipc()});
}

} // namespace cli::doctor
