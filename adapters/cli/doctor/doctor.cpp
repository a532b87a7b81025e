#include "commands.hpp"
#include "doctor/finding.hpp"

namespace cli {
namespace {

using doctor::Finding;
using doctor::Status;

// One check that cannot be made must not hide the others.
template <class Check>
Finding attempt(const char *name, Check check) {
    try {
        return check();
    } catch (const std::exception &error) {
        return {name, Status::warning, fmt::format("not checked: {}", error.what()),
                "Remove that obstacle, and run the doctor again as root."};
    }
}

std::vector<Finding> examine(const std::string &root) {
    using namespace doctor;
    std::optional<Tree> top;
    try {
        top.emplace("");
    } catch (const cgp::Error &failure) {
        return {{"hierarchy", Status::failure, failure.what(),
                 "Mount the cgroup file system; in a container, give it a cgroup namespace."}};
    }
    const Tree &host = *top;
    const Trial trial = run_trial(root, cgp_context_controllers(host.context()));
    return {check_hierarchy(host),
            check_controllers(host),
            trial.delegation,
            trial.swap,
            trial.peaks,
            trial.devices,
            attempt("memlock", [&] { return check_memlock(trial); }),
            attempt("real_time", [&] { return check_real_time(host, trial); }),
            attempt("dying_cgroups", [&] { return check_dying(host); }),
            attempt("shared_memory", [&] { return check_shared_memory(host); }),
            attempt("orphans", [&] { return check_orphans(host); }),
            attempt("pam", check_pam),
            attempt("slurm_plugin", check_slurm_plugin),
            attempt("slurm_options", check_slurm_options),
            attempt("slurm_settings", check_slurm_settings)};
}

Cell status_cell(Status status) {
    switch (status) {
    case Status::ok:
        return {"ok", Style::good};
    case Status::skipped:
        return {"skipped", Style::dim};
    case Status::warning:
        return {"warning", Style::warning};
    default:
        return {"failure", Style::bad};
    }
}

void print_json(const std::vector<Finding> &findings, bool fit) {
    auto out = json_document();
    out.member("fit", fit).key("findings").begin_array();
    for (const Finding &finding : findings)
        out.begin_object()
            .member("check", finding.check)
            .member("status", status_cell(finding.status).text)
            .member("summary", finding.summary)
            .member("advice", finding.advice.empty() ? nullptr : finding.advice.c_str())
            .end();
    print(finish(out.end()));
}

void print_text(const std::vector<Finding> &findings, bool fit) {
    std::vector<Row> rows;
    for (const Finding &finding : findings) {
        rows.push_back({status_cell(finding.status), {finding.check}, {finding.summary}});
        if (!finding.advice.empty())
            rows.push_back({{}, {}, {"-> " + finding.advice}});
    }
    print_lines(table_lines(rows, "lll"));
    print_lines({"", fit ? styled(Style::good, "This node can confine jobs.")
                         : styled(Style::bad, "This node cannot confine jobs.")});
}

} // namespace

int doctor_command(const Arguments &arguments) {
    const auto findings = examine(arguments.root);
    const bool fit = std::ranges::count(findings, Status::failure, &Finding::status) == 0;
    (arguments.json ? print_json : print_text)(findings, fit);
    return fit ? 0 : exit_failure;
}

} // namespace cli
