#include "commands.hpp"
#include "reading.hpp"
#include "screen.hpp"
#include "system.hpp"

#include <map>
#include <thread>

namespace cli {
namespace {

// Microseconds per microsecond: CPUs kept busy, and the shares of time spent waiting.
struct Rates {
    std::optional<double> cpus;
    std::optional<double> cpu_wait;
    std::optional<double> memory_wait;
    std::optional<double> io_wait;
};

struct Entry {
    Reading reading;
    Rates rates;
};

Rates rates_between(const Reading &before, const Reading &now) {
    const std::chrono::duration<double, std::micro> elapsed = now.time - before.time;
    const auto rate = [&](uint32_t key) -> std::optional<double> {
        const auto from = before.stat(key);
        const auto to = now.stat(key);
        // A counter that went back belongs to a new job of the same name.
        if (!from || !to || *to < *from)
            return std::nullopt;
        return static_cast<double>(*to - *from) / elapsed.count();
    };
    return {rate(CGP_STAT_CPU_USAGE_USEC), rate(CGP_STAT_CPU_PRESSURE_SOME_USEC),
            rate(CGP_STAT_MEMORY_PRESSURE_SOME_USEC), rate(CGP_STAT_IO_PRESSURE_SOME_USEC)};
}

// Looks at the jobs again and again, through files that stay open.
class Observer {
public:
    explicit Observer(const Arguments &arguments, uint32_t descriptors = raise_descriptor_limit())
        : tree_(arguments.root,
                arguments.json ? uint32_t{CGP_CONTROLLERS_DEFAULT}
                               : table_controllers | CGP_CONTROLLER_CPU,
                descriptors / 2),
          process_files_(descriptors / 4) {
        if (!arguments.json)
            detail_ = overview({CGP_STAT_CPU_USAGE_USEC, CGP_STAT_MEMORY_OWN_BYTES,
                                CGP_STAT_MEMORY_CACHE_BYTES, CGP_STAT_CPU_PRESSURE_SOME_USEC,
                                CGP_STAT_MEMORY_PRESSURE_SOME_USEC, CGP_STAT_IO_PRESSURE_SOME_USEC,
                                CGP_STAT_GPUS, CGP_STAT_GPU_MEMORY_BYTES},
                               {CGP_LIMIT_MEMORY_MAX_BYTES, CGP_LIMIT_CPUS,
                                CGP_LIMIT_CPU_QUOTA_USEC, CGP_LIMIT_CPU_PERIOD_USEC});
    }

    std::vector<Entry> look(const std::vector<Entry> &last = {}) {
        std::map<std::string, const Reading *> earlier;
        for (const Entry &entry : last)
            earlier[entry.reading.target.path] = &entry.reading;
        std::vector<Entry> entries;
        for (Reading &now : read_jobs(tree_, detail_)) {
            const Reading *before = earlier[now.target.path];
            const Rates rates = before != nullptr ? rates_between(*before, now) : Rates{};
            entries.push_back({std::move(now), rates});
        }
        process_files_.close_unused();
        return entries;
    }

private:
    Tree tree_;
    KeptProcessFiles process_files_;
    Detail detail_;
};

void sort_entries(std::vector<Entry> &entries, const std::string &order) {
    const auto weight = [&order](const Entry &entry) {
        const Rates &rates = entry.rates;
        if (order == "memory")
            return static_cast<double>(entry.reading.stat(CGP_STAT_MEMORY_OWN_BYTES).value_or(0));
        if (order == "pressure")
            return std::max({rates.cpu_wait.value_or(0), rates.memory_wait.value_or(0),
                             rates.io_wait.value_or(0)});
        return order == "cpu" ? rates.cpus.value_or(0) : 0;
    };
    std::ranges::sort(entries, [&](const Entry &one, const Entry &other) {
        if (weight(one) != weight(other))
            return weight(one) > weight(other);
        return comes_before(one.reading.target.name(), other.reading.target.name());
    });
}

Cell wait_cell(std::optional<double> share) {
    if (!share)
        return {"-"};
    return {fmt::format("{:.0f}%", std::min(*share, 1.0) * 100),
            *share >= 0.2 ? Style::warning : Style::plain};
}

// The utilisation of each: "98,0".
Cell gpus_cell(const Reading &job) {
    std::vector<std::string> percents;
    bool idle = false;
    for (const Gpu &gpu : job.gpus()) {
        const auto percent = gpu.stat(CGP_STAT_GPU_UTILIZATION_PERCENT);
        percents.push_back(percent ? std::to_string(*percent) : "?");
        idle = idle || percent == 0U;
    }
    return {percents.empty() ? "-" : join(percents, ","), idle ? Style::warning : Style::plain};
}

Row row_of(const Entry &entry, bool with_gpus) {
    const Reading &job = entry.reading;
    const auto granted = job.granted_cpus();
    const auto own = job.stat(CGP_STAT_MEMORY_OWN_BYTES);
    const auto limit = job.limit_value(CGP_LIMIT_MEMORY_MAX_BYTES);
    const bool near_limit = own && limit && *own >= *limit / 10 * 9;
    const bool hit = job.was_hit();
    Row row{{job.target.name(), hit ? Style::bad : Style::plain},
            {job.user().value_or("-")},
            {fmt::format("{}/{}", entry.rates.cpus ? fmt::format("{:.2f}", *entry.rates.cpus) : "-",
                         granted ? fmt::format("{:.4g}", *granted) : "-")},
            {size_cell(own), near_limit ? Style::warning : Style::plain},
            {size_cell(limit)},
            {size_cell(job.stat(CGP_STAT_MEMORY_CACHE_BYTES))},
            wait_cell(entry.rates.cpu_wait),
            wait_cell(entry.rates.memory_wait),
            wait_cell(entry.rates.io_wait)};
    if (with_gpus)
        row.insert(row.end(), {gpus_cell(job), {size_cell(job.stat(CGP_STAT_GPU_MEMORY_BYTES))}});
    if (!job.is_running())
        row.push_back({job.state_name(), hit ? Style::bad : Style::dim});
    else if (job.verdict && hit)
        row.push_back({job.verdict->name, Style::bad});
    return row;
}

std::string totals(const std::vector<Entry> &entries) {
    double cpus = 0;
    uint64_t memory = 0;
    for (const Entry &entry : entries) {
        cpus += entry.rates.cpus.value_or(0);
        memory += entry.reading.stat(CGP_STAT_MEMORY_OWN_BYTES).value_or(0);
    }
    return fmt::format("{} using {:.2f} CPUs and {} of own memory",
                       counted(entries.size(), "job", "jobs"), cpus, size_text(memory));
}

std::vector<std::string> frame(const std::vector<Entry> &entries, size_t width) {
    std::vector<Row> rows{
        heading_row({"JOB", "USER", "CPUS", "MEMORY", "LIMIT", "CACHE", "WAIT:CPU", "MEM", "I/O"})};
    const bool with_gpus = std::ranges::any_of(
        entries, [](const Entry &entry) { return entry.reading.stat(CGP_STAT_GPUS) > 0U; });
    if (with_gpus)
        rows.front().insert(rows.front().end(), {{"GPU%", Style::bold}, {"GPU MEM", Style::bold}});
    for (const Entry &entry : entries)
        rows.push_back(row_of(entry, with_gpus));
    auto lines = table_lines(rows, with_gpus ? "llrrrrrrrrrl" : "llrrrrrrrl", width);
    lines.insert(lines.begin(), totals(entries).substr(0, width));
    return lines;
}

std::string json_line(const std::vector<Entry> &entries) {
    auto out = json_document(cgp::json::Writer::Style::compact);
    out.key("jobs").begin_array();
    for (const auto &[reading, rates] : entries)
        write_reading(out.begin_object(), reading)
            .member("cpus_granted", reading.granted_cpus())
            .member("cpus_used", rates.cpus)
            .member("cpu_wait", rates.cpu_wait)
            .member("memory_wait", rates.memory_wait)
            .member("io_wait", rates.io_wait)
            .end();
    return finish(out.end());
}

void draw(const std::vector<Entry> &entries, const std::string &order) {
    const auto [height, width] = Screen::size();
    auto lines = frame(entries, width);
    const size_t hidden = lines.size() >= height ? lines.size() - height + 1 : 0;
    lines.resize(height - 1);
    const std::string footer =
        fmt::format("{}by {} | sort: c cpu, m memory, p pressure, j job | q quit",
                    hidden > 0 ? fmt::format("{} more | ", hidden) : "", order);
    lines.push_back(styled(Style::inverse, footer.substr(0, width)));
    Screen::draw(lines);
}

void interact(Observer &observer, std::string order, uint32_t interval_ms) {
    auto entries = observer.look();
    Screen screen;
    // The first rates should not take a whole interval to appear.
    for (cgp::Deadline next_update(std::min(interval_ms, 500U));;) {
        sort_entries(entries, order);
        draw(entries, order);
        const int key = screen.wait(next_update);
        if (key == Screen::quit || key == 'q')
            return;
        for (const char *choice : {"cpu", "memory", "pressure", "job"})
            if (key == choice[0])
                order = choice;
        if (next_update.passed()) {
            entries = observer.look(entries);
            next_update = cgp::Deadline(interval_ms);
        }
    }
}

} // namespace

int top_command(const Arguments &arguments) {
    const auto interval_ms = static_cast<uint32_t>(arguments.interval_seconds * 1000);
    Observer observer(arguments);
    if (!arguments.json && arguments.count == 0 && Screen::is_available()) {
        interact(observer, arguments.sort, interval_ms);
        return 0;
    }
    auto entries = observer.look();
    for (unsigned done = 0; arguments.count == 0 || done < arguments.count; ++done) {
        std::this_thread::sleep_for(std::chrono::milliseconds(interval_ms));
        entries = observer.look(entries);
        sort_entries(entries, arguments.sort);
        if (arguments.json)
            print(json_line(entries));
        else
            print((done > 0 ? "\n" : "") + join(frame(entries, SIZE_MAX), "\n") + "\n");
    }
    return 0;
}

} // namespace cli
