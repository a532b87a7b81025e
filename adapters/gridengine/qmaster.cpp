#include "qmaster.hpp"

#include "base/deadline.hpp"
#include "base/fd.hpp"
#include "common/schedulers/scheduler.hpp"
#include "common/text.hpp"

#include <boost/property_tree/detail/rapidxml.hpp>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cmath>

namespace gridengine {
namespace {

// Property trees themselves do not compile as C++20 with Boost 1.66.
namespace rapidxml = boost::property_tree::detail::rapidxml;
using Node = rapidxml::xml_node<>;

std::vector<const Node *> children(const Node *parent, const char *tag) {
    std::vector<const Node *> found;
    for (const Node *node = parent->first_node(tag); node; node = node->next_sibling(tag))
        found.push_back(node);
    return found;
}

void add_job(const Node *row, const std::string &job, Listing &listing) {
    const auto text = [&](const char *tag) -> std::string {
        return row->first_node(tag) ? row->first_node(tag)->value() : "";
    };
    if (text("JB_job_number") + (text("tasks").empty() ? "" : "." + text("tasks")) != job)
        return;
    listing.name = text("JB_name");
    listing.state += text("state");
    listing.slots += cgp::whole_number(text("slots")).value_or(0);
    for (const char *tag : {"hard_request", "def_hard_request"})
        for (const Node *request : children(row, tag))
            if (const auto *name = request->first_attribute("name"))
                listing.requests.emplace(name->value(), request->value());
}

} // namespace

std::string ask(const std::vector<std::string> &command, uint32_t patience_ms) {
    for (const cgp::Deadline deadline(patience_ms);; sleep(5)) {
        const cgp::Completion done = cgp::run_program({.words = command,
                                                       .timeout = std::chrono::minutes(2),
                                                       .max_output = cgp::largest_file});
        if (done.status == 0)
            return done.output;
        const std::string why = adapter::why_failed(done);
        if (deadline.passed() || (why.find("commlib error") == std::string::npos &&
                                  why.find("unable to") == std::string::npos))
            throw cgp::Error(CGP_E_SYSTEM,
                             fmt::format("'{}' failed: {}", adapter::join(command, " "), why),
                             "make it work for root on this host");
    }
}

// Reads the lines "KEY VALUE" into the configuration that "#NAME:" has named last.
Configurations parse_configurations(const std::string &text) {
    Configurations all;
    std::string name = global;
    for (std::string_view line : cgp::split(text, "\n")) {
        if (line.starts_with('#') && line.ends_with(':')) {
            all[name = line.substr(1, line.size() - 2)];
        } else if (const auto words = cgp::split(line); words.size() > 1 && line[0] != '#') {
            all[name][std::string(words[0])] =
                cgp::trim(line.substr(words[1].data() - line.data()));
        }
    }
    return all;
}

double parse_amount(const std::string &resource, const std::string &text) {
    char *end = nullptr;
    const double number = std::strtod(text.c_str(), &end);
    const std::string_view suffix = end;
    const size_t unit = suffix.size() == 1 ? std::string_view("kKmMgGtT").find(suffix) : 8;
    // Grid Engine would have booked 010 as an octal number.
    const size_t digits = text.find_first_not_of('+');
    const bool padded = number != 0 && text[digits] == '0' && text.find('.') == std::string::npos;
    if (end == text.c_str() || !(number >= 0) || padded || (!suffix.empty() && unit >= 8))
        throw UnfitJob(fmt::format("cannot read the request {}={}: write a number without a "
                                   "leading 0, or a size such as 500M",
                                   resource, cgp::quote(text)));
    const size_t power = suffix.empty() ? 0 : unit / 2 + 1;
    return number * std::pow(unit % 2 == 0 ? 1000 : 1024, power);
}

std::vector<Complex> parse_complexes(const std::string &text) {
    std::vector<Complex> all;
    for (const std::string &line : adapter::split(text, "\n"))
        if (const auto words = adapter::split(line, " \t"); words.size() > 6 && line[0] != '#')
            all.push_back({words[0], words[2], words[5], words[6]});
    return all;
}

Complex memory_complex(const std::vector<Complex> &all, const std::string &name,
                       const Settings &settings) {
    const auto found = std::ranges::find(all, name, &Complex::name);
    if (found == all.end() || found->type != "MEMORY")
        throw cgp::invalid("the resource", name, "is no complex of the type MEMORY",
                           "add it with 'qconf -mc', or change memory_resources in " +
                               settings.path());
    return *found;
}

Complex gpu_complex(const std::vector<Complex> &all, const Settings &settings) {
    const auto found = std::ranges::find(all, settings.gpu_resource, &Complex::name);
    if (found == all.end() || found->consumable == "NO")
        throw cgp::invalid("this host has GPUs, but the resource", settings.gpu_resource,
                           "is no consumable",
                           "add it with 'qconf -mc', or set gpu_resource in " + settings.path() +
                               " to yours, or to \"\" to leave GPUs open to all jobs");
    return *found;
}

Listing parse_listing(std::string xml, const std::string &job) {
    rapidxml::xml_document<> document;
    try {
        document.parse<0>(xml.data());
    } catch (const rapidxml::parse_error &failure) {
        throw cgp::Error(CGP_E_SYSTEM, fmt::format("cannot read qstat's XML: {}", failure.what()),
                         "make 'qstat -xml' print nothing else for root on this host");
    }
    Listing listing;
    for (const Node *top : children(&document, "job_info"))
        for (const Node *queues : children(top, "queue_info"))
            for (const Node *queue : children(queues, "Queue-List"))
                for (const Node *row : children(queue, "job_list"))
                    add_job(row, job, listing);
    return listing;
}

Listing list_job(const Task &task, const std::string &binaries, uint32_t patience_ms) {
    return parse_listing(ask({binaries + "/qstat", "-xml", "-f", "-r", "-s", "rs", "-u",
                              task.at("job_owner"), "-q", "*@" + task.at("host")},
                             patience_ms),
                         task.job());
}

} // namespace gridengine
