#include "mcfloat/drivers/pbs_answers.hpp"

#include "common/text.hpp"
#include "mcfloat/scan.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <stdexcept>
#include <utility>

namespace mcfloat::pbs {
namespace {

using cgp::trim;

// A heading, indented "key = value" lines, and a blank line.
class Record {
public:
    explicit Record(Answer &answer) : answer_(answer), heading_(answer.line()) {
        if (trim(heading_) != heading_)
            answer.unreadable("a name should stand here");
        for (std::string *value = nullptr;;) {
            if (!answer.next())
                answer.cut_short(fmt::format("the entry '{}' does not end", name()));
            const std::string_view line = answer.line();
            if (line.empty())
                return;
            // qstat folds a long value anywhere, even inside a number, and goes on after a tab.
            // Any other line is part of a comment that holds a newline.
            const size_t equals = line.find(" = ");
            if (line.starts_with("    ") && equals != std::string_view::npos)
                value = &values_.emplace(trim(line.substr(0, equals)), line.substr(equals + 3))
                             .first->second;
            else if (line.starts_with('\t') && value)
                *value += line.substr(1);
        }
    }

    std::string_view heading() const { return heading_; }
    std::string_view get(std::string_view key, std::string_view fallback = "") const {
        const auto found = values_.find(key);
        return found == values_.end() ? fallback : std::string_view(found->second);
    }
    std::string_view require(std::string_view key) const {
        if (get(key).empty())
            unreadable(fmt::format("has no {}", key));
        return get(key);
    }
    int64_t count(std::string_view digits) const {
        if (const auto number = to_count(digits))
            return *number;
        unreadable(fmt::format("has '{}' for a number", cgp::printable(digits)));
    }
    [[noreturn]] void unreadable(std::string_view why) const {
        answer_.unreadable(fmt::format("the entry '{}' {}", name(), why));
    }

private:
    std::string name() const { return cgp::printable(heading_); }

    const Answer &answer_;
    std::string_view heading_;
    std::map<std::string_view, std::string> values_;
};

bool has_item(std::string_view list, std::string_view item) {
    while (!list.empty())
        if (trim(take_until(list, ',')) == item)
            return true;
    return false;
}

bool is_offline(std::string_view states) {
    while (!states.empty())
        if (!has_item("free,busy,job-busy,job-exclusive,job-sharing",
                      trim(take_until(states, ','))))
            return true;
    return false;
}

// OpenPBS: "7.srv/0, 7.srv/1". Torque 4: "0/7.srv, 1/7.srv". Torque 5: "0-3,6/7.srv,4/8.srv".
std::map<std::string_view, int64_t> slots_by_job(const Record &record, bool torque) {
    std::map<std::string_view, int64_t> jobs;
    int64_t slots = 0;
    for (std::string_view list = record.get("jobs"); !list.empty();) {
        std::string_view item = trim(take_until(list, ','));
        std::string_view before = take_until(item, '/');
        if (!torque) {
            ++jobs[before];
            continue;
        }
        const int64_t first = record.count(take_until(before, '-'));
        slots += before.empty() ? 1 : std::max<int64_t>(1, record.count(before) - first + 1);
        if (!item.empty())
            jobs[item] += std::exchange(slots, 0);
    }
    if (slots > 0)
        record.unreadable("has slots without a job");
    return jobs;
}

LabelledNode read_node(const Record &record, const Config &config) {
    const bool torque = config.scheduler == Scheduler::torque;
    Node node;
    node.name = record.heading();
    node.offline = is_offline(record.get("state"));
    // A node whose mom has never reported has no CPU count.
    const std::string_view slots_key = torque ? "np" : "resources_available.ncpus";
    node.slots =
        record.count(node.offline ? record.get(slots_key, "0") : record.require(slots_key));

    int64_t used = 0;
    for (const auto &[job, slots] : slots_by_job(record, torque)) {
        used += slots;
        ++(slots > 1 ? node.multicore_jobs : node.single_jobs);
    }
    node.single_slots = node.single_jobs;
    if (!torque)
        used = record.count(record.get("resources_assigned.ncpus", "0"));
    if (!has_item(record.get("state"), "job-exclusive"))
        node.free = std::max<int64_t>(0, node.slots - used);

    const std::string_view labels = record.get(label_attribute(config));
    const bool multicore = has_item(labels, config.multicore_label);
    const bool single_core = has_item(labels, config.single_core_label);
    node.dedicated = multicore && !single_core;
    node.torn = multicore == single_core;
    return {std::move(node), multicore, single_core};
}

// From "Transit:0 Queued:12 Held:0 ...".
int64_t queued_jobs(const Record &queue) {
    for (std::string_view list = queue.require("state_count"); !list.empty();) {
        std::string_view item = take_until(list, ' ');
        if (take_until(item, ':') == "Queued")
            return queue.count(item);
    }
    queue.unreadable("has no count of queued jobs");
}

} // namespace

std::string label_attribute(const Config &config) {
    return config.scheduler == Scheduler::torque ? "properties"
                                                 : "resources_available." + config.resource;
}

std::vector<LabelledNode> read_nodes(const Runner &run, const Config &config) {
    Answer answer(run, {"pbsnodes", config.scheduler == Scheduler::torque ? "-a" : "-av"});
    std::map<std::string_view, LabelledNode> by_name;
    bool empty = true;
    while (answer.next()) {
        if (answer.line().empty())
            continue;
        const Record record(answer);
        record.require("state");
        empty = false;
        if (std::binary_search(config.candidates.begin(), config.candidates.end(),
                               record.heading()))
            by_name.emplace(record.heading(), read_node(record, config));
    }
    if (empty)
        answer.cut_short("it is empty");
    std::vector<LabelledNode> nodes;
    nodes.reserve(by_name.size());
    for (auto &[name, node] : by_name)
        nodes.push_back(std::move(node));
    return nodes;
}

int64_t read_waiting_jobs(const Runner &run, const Config &config, const std::string &queue) {
    Answer answer(run, {"qstat", "-Q", "-f", queue});
    if (!answer.next())
        answer.cut_short("it is empty");
    if (!answer.line().starts_with("Queue: "))
        answer.unreadable("'Queue:' should stand here");
    const Record record(answer);
    if (cgp::equal_ignoring_case(record.get("queue_type"), "route"))
        throw std::runtime_error(fmt::format(
            "{} is a routing queue: name its destinations in multicore_queues instead", queue));
    const int64_t queued = queued_jobs(record);
    if (!cgp::equal_ignoring_case(record.get("started"), "true"))
        return 0;
    if (config.scheduler == Scheduler::torque)
        return queued;

    // OpenPBS counts an array as one queued job, and as none once its first subjob runs.
    Answer ids(run, {"qselect", "-T", "-s", "Q", "-q", queue});
    int64_t waiting = 0;
    for (; ids.next(); ++waiting)
        ids.count(ids.line().substr(0, ids.line().find_first_of("[.")), "the job number");
    return std::max(waiting, queued);
}

} // namespace mcfloat::pbs
