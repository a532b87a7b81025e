#include "keep_list.hpp"

#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace cli {
namespace {

// A shell, or the parser of our flags, drops these or splits a name at them.
constexpr std::string_view separators = " \t\r\n\v\f,;\"'[]";

std::string without_scheduler(const std::string &name, const std::string &scheduler) {
    return name.starts_with(scheduler + ":") ? name.substr(scheduler.size() + 1) : name;
}

} // namespace

void KeepList::add(std::string_view text) {
    for (const std::string &word : split(text, " \t\r\n\v\f,;\"'"))
        words_.insert(word);
    for (const std::string &piece : split(text, separators))
        pieces_ += " " + piece;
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
    return std::any_of(words_.begin(), words_.end(), means_job) || holds_in_pieces(job);
}

// `create` takes names, and roots, that hold separators. The list may have kept these or lost them.
bool KeepList::holds_in_pieces(const Job &job) const {
    if (job.scheduler != "manual")
        return false;
    const std::string wanted = join(split(job.id, separators), " ");
    if (wanted.empty())
        return true;
    // "other/step" does not name the job "step".
    const std::string_view starts =
        job.path.find_first_of(separators) == std::string::npos ? " " : " :/";
    for (size_t at = 0; (at = pieces_.find(wanted, at + 1)) != std::string::npos;) {
        const size_t end = at + wanted.size();
        if (starts.find(pieces_[at - 1]) != std::string_view::npos &&
            (end == pieces_.size() || pieces_[end] == ' ' || pieces_[end] == '/'))
            return true;
    }
    return false;
}

} // namespace cli
