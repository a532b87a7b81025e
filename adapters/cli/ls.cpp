// `ls` and `which`: where jobs and processes are.
#include "commands.hpp"
#include "reading.hpp"
#include "system.hpp"

namespace cli {
namespace {

Detail table_detail() {
    return overview({CGP_STAT_CPU_USAGE_USEC, CGP_STAT_MEMORY_OWN_BYTES},
                    {CGP_LIMIT_MEMORY_MAX_BYTES, CGP_LIMIT_CPUS});
}

// `depth` counts the levels below `parent` that are to be shown.
std::vector<Reading> read_children(const Tree &tree, const Reading &parent, Detail detail,
                                   unsigned depth) {
    std::vector<Target> targets;
    targets.reserve(parent.children.size());
    for (const std::string &name : parent.children)
        targets.push_back({parent.target.job, cgp::join(parent.target.path, name)});
    detail.children = depth > 1;
    return read_all(tree, targets, detail);
}

Row row_of(const std::string &label, Style style, const Reading &reading) {
    const Limit *cpus = reading.limit(CGP_LIMIT_CPUS);
    const auto cpu_time = reading.stat(CGP_STAT_CPU_USAGE_USEC);
    return {{label, style},
            {reading.user().value_or("-")},
            {reading.state_name(), reading.is_running() ? Style::plain : Style::dim},
            {std::to_string(reading.pids.size())},
            {cpus != nullptr ? cpus->list : "-"},
            {cpu_time ? duration_text(*cpu_time) : "-"},
            {size_cell(reading.stat(CGP_STAT_MEMORY_OWN_BYTES))},
            {size_cell(reading.limit_value(CGP_LIMIT_MEMORY_MAX_BYTES))},
            {reading.verdict ? reading.verdict->name : "-",
             reading.was_hit() ? Style::bad : Style::plain}};
}

void add_child_rows(const Tree &tree, const Reading &parent, unsigned depth,
                    const std::string &indent, std::vector<Row> &rows) {
    if (parent.children.empty())
        return;
    const auto children = read_children(tree, parent, table_detail(), depth);
    for (const Reading &child : children) {
        const bool last = &child == &children.back();
        const std::string_view name = cgp::last_of(child.target.path);
        rows.push_back(
            row_of(fmt::format("{}{}- {}", indent, last ? '`' : '|', name), Style::plain, child));
        add_child_rows(tree, child, depth - 1, indent + (last ? "   " : "|  "), rows);
    }
}

void write_list(cgp::json::Writer &out, const Tree &tree, const std::vector<Reading> &readings,
                unsigned depth) {
    out.begin_array();
    for (const Reading &reading : readings) {
        write_reading(out.begin_object(), reading);
        if (depth > 0)
            write_list(out.key("children"), tree, read_children(tree, reading, {}, depth),
                       depth - 1);
        out.end();
    }
    out.end();
}

} // namespace

int ls_command(const Arguments &arguments) {
    const Tree tree(arguments.root,
                    arguments.json ? uint32_t{CGP_CONTROLLERS_DEFAULT} : table_controllers);
    Detail detail = arguments.json ? Detail() : table_detail();
    detail.children = arguments.depth > 0;
    const auto jobs = read_jobs(tree, detail);
    if (arguments.json) {
        auto out = json_document();
        write_list(out.key("jobs"), tree, jobs, arguments.depth);
        print(finish(out));
        return 0;
    }
    if (jobs.empty()) {
        tell("no jobs");
        return 0;
    }
    std::vector<Row> rows{heading_row(
        {"JOB", "USER", "STATE", "PROCS", "CPUS", "CPU TIME", "MEMORY", "LIMIT", "VERDICT"})};
    for (const Reading &job : jobs) {
        rows.push_back(row_of(job.target.name(), Style::bold, job));
        add_child_rows(tree, job, arguments.depth, "", rows);
    }
    print_lines(table_lines(std::move(rows), "lllrlrrrl"));
    return 0;
}

int which_command(const Arguments &arguments) {
    const auto cgroups = process_cgroups(arguments.pid);
    if (cgroups.empty())
        fail(fmt::format("there is no process {}", arguments.pid));
    const auto target = Tree(arguments.root).holder_of(arguments.pid);
    if (!target)
        fail(fmt::format("process {} is in no job; its cgroup is {}", arguments.pid,
                         cgroups.front()));
    if (arguments.json) {
        auto out = json_document();
        write_identity(out.member("pid", arguments.pid), *target);
        print(finish(out));
    } else {
        print_line(target->name());
    }
    return 0;
}

} // namespace cli
