#include "keep_list.hpp"

#include "common/text.hpp"
#include "text.hpp"

#include <fmt/core.h>

#include <algorithm>

namespace cli {
namespace {

std::string without_scheduler(const std::string &name, const std::string &scheduler) {
    return name.starts_with(scheduler + ":") ? name.substr(scheduler.size() + 1) : name;
}

} // namespace

void KeepList::add(std::string_view text) {
    for (const std::string &line : split(text, "\r\n")) {
        lines_.emplace(adapter::trim(line));
        for (const std::string &word : split(line, " \t,;\"'"))
            words_.insert(word);
    }
}

void KeepList::check_for(const std::string &scheduler) const {
    for (const std::string &word : words_) {
        const std::string id = without_scheduler(word, scheduler);
        if (scheduler == "slurm" && !is_sluid(id) && (!whole_number(id) || id.starts_with('0')))
            fail(fmt::format("'{}' is not the number of a Slurm job; list them with "
                             "'squeue -h -o %A', which also numbers the tasks of arrays",
                             word));
        // The parent of an array runs nothing: its subjobs are missing from the list.
        if (scheduler == "pbs" && (!whole_number(id.substr(0, id.find_first_of(".["))) ||
                                   id.find("[]") != std::string::npos))
            fail(fmt::format("'{}' is not the id of a PBS job or subjob; list them with "
                             "'qselect -T'",
                             word));
    }
}

bool KeepList::holds(const Job &job) const {
    const auto means_job = [&job](const std::string &name) {
        // A path may start with the mount point, and end in a group within the job.
        if (name.starts_with('/'))
            return (name + "/").find(job.path + "/") != std::string::npos;
        // PBS prints a server's name in full, short, or cut off.
        return is_named(job,
                        name.substr(0, name.find_first_of(job.scheduler == "pbs" ? "./" : "/")));
    };
    return std::any_of(lines_.begin(), lines_.end(), means_job) ||
           std::any_of(words_.begin(), words_.end(), means_job);
}

} // namespace cli
