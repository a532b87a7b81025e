// What libpam calls. The account stack is where sshd shows the user a refusal, and the session
// stack is the one that always runs in the parent of the user's programs, so both confine.
#include "common/schedulers/table.hpp"
#include "pam/choice.hpp"
#include "pam/connection.hpp"
#include "pam/login.hpp"
#include "pam/options.hpp"

#pragma GCC visibility push(default)
#include <security/pam_ext.h>
#include <security/pam_modules.h>
#include <security/pam_modutil.h>
#pragma GCC visibility pop

#include <fmt/format.h>
#include <syslog.h>
#include <unistd.h>

#include <algorithm>

namespace adapter::pam {
namespace {

const passwd &user_of(pam_handle_t *handle) {
    const char *name = nullptr;
    const passwd *user = pam_get_user(handle, &name, nullptr) == PAM_SUCCESS && name != nullptr
                             ? pam_modutil_getpwnam(handle, name)
                             : nullptr;
    if (user == nullptr)
        throw Refusal("your account is unknown on this node");
    return *user;
}

bool is_exempt(pam_handle_t *handle, const passwd &user, const Options &options) {
    return user.pw_uid == 0 || std::ranges::any_of(options.exempt_groups, [&](const auto &group) {
               return pam_modutil_user_in_group_nam_nam(handle, user.pw_name, group.c_str()) != 0;
           });
}

Login join_job(pam_handle_t *handle, const CgroupTree &tree, const passwd &user) {
    const char *ends = pam_getenv(handle, "SSH_CONNECTION");
    const auto [job, reason] = choose_job(
        tree, user.pw_uid, read_connection(ends != nullptr ? ends : ""),
        [&](const std::string &line) { pam_syslog(handle, LOG_WARNING, "%s", line.c_str()); });
    Login login{user.pw_uid, job, scheduler_of(job).admit(tree, job, getpid())};
    enter(tree, login);
    // A job that ends from now on takes the login with it. One that began to end earlier may not.
    require_running(tree, job, user.pw_uid);
    pam_syslog(handle, LOG_INFO, "%s joins %s: %s", user.pw_name, job.name().c_str(), reason);
    return login;
}

void confine(pam_handle_t *handle, const Options &options) {
    const passwd &user = user_of(handle);
    const Login *held = held_login();
    std::optional<Login> login =
        held != nullptr && held->user == user.pw_uid ? std::optional(*held) : std::nullopt;
    release();
    if (is_exempt(handle, user, options))
        return;
    if (!options.error.empty())
        throw cgp::Error(CGP_E_INVALID, options.error);

    const CgroupTree tree = open_cgroups();
    if (login)
        enter(tree, *login);
    else
        login = join_job(handle, tree, user);
    for (const auto &[name, value] : login->place.variables)
        if (pam_putenv(handle, fmt::format("{}={}", name, value).c_str()) != PAM_SUCCESS)
            throw cgp::Error(CGP_E_SYSTEM, "cannot set " + name);
    hold(std::move(*login));
}

bool admit(pam_handle_t *handle, int flags, int count, const char **arguments) noexcept {
    const auto refuse = [&](int level, const char *preface, const char *reason) {
        pam_syslog(handle, level, "access denied: %s%s", preface, reason);
        if ((static_cast<unsigned>(flags) & PAM_SILENT) == 0)
            pam_error(handle, "Access denied by pam_cgplugin: %s%s", preface, reason);
        return false;
    };
    try {
        confine(handle, read_options({arguments, static_cast<size_t>(count)}));
        return true;
    } catch (const Refusal &refusal) {
        return refuse(LOG_NOTICE, "", refusal.what());
    } catch (const std::exception &failure) {
        return refuse(LOG_ERR,
                      "the login cannot be put into a job; try again, or tell the administrator: ",
                      failure.what());
    }
}

} // namespace
} // namespace adapter::pam

int pam_sm_acct_mgmt(pam_handle_t *pamh, int flags, int argc, const char **argv) {
    return adapter::pam::admit(pamh, flags, argc, argv) ? PAM_SUCCESS : PAM_PERM_DENIED;
}

int pam_sm_open_session(pam_handle_t *pamh, int flags, int argc, const char **argv) {
    return adapter::pam::admit(pamh, flags, argc, argv) ? PAM_SUCCESS : PAM_SESSION_ERR;
}

int pam_sm_close_session(pam_handle_t * /*pamh*/, int /*flags*/, int /*argc*/,
                         const char ** /*argv*/) {
    adapter::pam::release();
    return PAM_SUCCESS;
}
