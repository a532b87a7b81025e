#include "slurm/record.hpp"

#include "base/error.hpp"
#include "common/report.hpp"

#include <ctime>
#include <fcntl.h>

namespace adapter::slurm {

cgp::Fd open_record_file(const std::string &path) {
    // No link is followed: Slurm's log directory often belongs to another user than root.
    cgp::Fd file(::open(path.c_str(),
                        O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK, 0600));
    if (!file)
        throw cgp::file_error(errno, "open cgplugin.json's record_file", path);
    return file;
}

void append_record(const std::string &path, const std::string &node_name, const StepId &id,
                   const cgp_outcome *outcome, const std::optional<JobVerdict> &verdict,
                   bool orphaned) {
    cgp::json::Writer out;
    out.begin_object()
        .member("version", report::version)
        .member("time", std::time(nullptr))
        .member("node", node_name)
        .member("job_id", id.job_id)
        .member("step", id.step)
        .member("uid", id.uid)
        .member("orphaned", orphaned);
    report::write_verdict(out,
                          verdict || !outcome ? verdict : verdict_of(cgp_outcome_verdict(outcome)));
    report::write_stats(out, cgp_outcome_stats(outcome));
    out.member("survivors", std::vector<int32_t>{}); // a step is recorded once it has none
    // One write, so that the lines of steps that end together do not mix.
    cgp::write_all(open_record_file(path).get(), out.end().str() + "\n", path);
}

} // namespace adapter::slurm
