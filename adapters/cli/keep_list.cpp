#include "keep_list.hpp"

namespace cli {
namespace {

// A shell, or the parser of our flags, drops these or splits a name at them.
constexpr std::string_view separators = " \t\r\n\v\f,;\"'[]";

} // namespace

void KeepList::add(std::string_view text) {
    for (const std::string &word : split(text, " \t\r\n\v\f,;\"'"))
        words_.insert(word);
    for (const std::string &piece : split(text, separators))
        pieces_ += " " + piece;
}

void KeepList::resolve(const Scheduler &scheduler) {
    const std::string prefix = scheduler.name() + ":";
    std::vector<std::string> names;
    names.reserve(words_.size());
    for (const std::string &word : words_)
        names.push_back(word.substr(word.starts_with(prefix) ? prefix.size() : 0));
    for (const std::string &id : scheduler.listed_ids(names))
        words_.insert(id);
}

bool KeepList::holds(const Job &job) const {
    const auto means_job = [&job](const std::string &name) {
        // A path may start with the mount point, and end in a group within the job.
        if (name.starts_with('/'))
            return (name + "/").find(job.path + "/") != std::string::npos;
        return is_named(job, name.substr(0, name.find('/')));
    };
    return std::ranges::any_of(words_, means_job) || holds_in_pieces(job);
}

// `create` takes names, and roots, that hold separators. The list may have kept these or lost them.
bool KeepList::holds_in_pieces(const Job &job) const {
    if (&scheduler_of(job) != &manual_scheduler())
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
