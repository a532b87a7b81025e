// bench_probe [ROUNDS [LOAD]]: what the memory probe costs a job. Each load runs without it, with
// an empty program in its place, and with it, in turns. It makes groups below the cgroup that it
// starts in, so it can run on real hardware, as root, where nothing else uses the probe.
#include "common/handles.hpp"

#include <bpf/bpf.h>
#include <fmt/format.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

namespace {

using adapter::call;
using adapter::make;
using Words = std::vector<std::string>;

// Takes and frees small pages, and does nothing else.
int fault_loop(int processes) {
    bool parent = true;
    for (int started = 1; started < processes && parent; ++started)
        parent = fork() > 0;
    constexpr size_t size = size_t{32} << 20U;
    const auto page = static_cast<size_t>(getpagesize());
    for (int round = 0; round < 2; ++round) {
        void *start = mmap(nullptr, size, PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start == MAP_FAILED)
            return 1;
        madvise(start, size, MADV_NOHUGEPAGE);
        for (size_t at = 0; at < size; at += page)
            static_cast<volatile char *>(start)[at] = 1;
        munmap(start, size);
    }
    while (wait(nullptr) > 0) {
    }
    return 0;
}

// The least that any program at the probe's tracepoint costs. -1 if the kernel has none.
int attach_empty_program() {
    const std::array<bpf_insn, 2> code{
        {{.code = BPF_ALU64 | BPF_MOV}, {.code = BPF_JMP | BPF_EXIT}}};
    const int program =
        bpf_prog_load(BPF_PROG_TYPE_RAW_TRACEPOINT, "empty", "", code.data(), code.size(), nullptr);
    const int link = bpf_raw_tracepoint_open("mod_memcg_lruvec_state", program);
    close(program);
    return link;
}

enum Contender { none, empty, probe };

struct Load {
    std::string name;
    Words command;
    int runs;
    int idle_groups = 0;
};

double cpu_seconds(cgp_group *group, const Words &command) {
    std::vector<const char *> argv;
    for (const std::string &word : command)
        argv.push_back(word.c_str());
    argv.push_back(nullptr);
    auto how = adapter::options<cgp_spawn_options>();
    how.flags = CGP_SPAWN_SEARCH_PATH;
    int32_t pid = 0;
    call(cgp_group_spawn, group, argv.data(), &how, &pid);
    int status = 0;
    rusage used{};
    if (wait4(pid, &status, 0, &used) != pid || status != 0)
        throw std::runtime_error(command.front() + " failed");
    return static_cast<double>(used.ru_utime.tv_sec + used.ru_stime.tv_sec) +
           static_cast<double>(used.ru_utime.tv_usec + used.ru_stime.tv_usec) / 1e6;
}

// The load runs three groups deep, as a task of a step of a job does. 0 if it cannot be had.
double measure(const Load &load, Contender contender) {
    auto how = adapter::options<cgp_context_options>();
    how.flags = CGP_CONTEXT_TEMPORARY;
    how.controllers = CGP_CONTROLLER_MEMORY;
    how.masked_features = contender == probe ? 0 : CGP_FEATURE_MEMORY_PROBE;
    const auto context = make<adapter::Context>(cgp_context_open, &how);
    if (contender == probe)
        call(cgp_context_check_probe, context.get());
    else if (std::filesystem::exists("/sys/fs/bpf/cgplugin"))
        throw std::runtime_error("something else keeps the probe loaded");
    const int link = contender == empty ? attach_empty_program() : -1;
    if (contender == empty && link < 0)
        return 0;

    const auto create = [](const adapter::Group &parent, const std::string &name) {
        return make<adapter::Group>(cgp_group_create, parent.get(), name.c_str(), nullptr);
    };
    const adapter::Group job = create(make<adapter::Group>(cgp_context_root, context.get()),
                                      fmt::format("bench-{}", getpid()));
    const auto destroy = [](cgp_group *group) {
        cgp_group_destroy(group, nullptr, nullptr, nullptr);
    };
    const std::unique_ptr<cgp_group, decltype(destroy)> at_the_end(job.get(), destroy);
    for (int number = 0; number < load.idle_groups; ++number)
        create(job, std::to_string(number));
    const adapter::Group task = create(create(job, "step"), "task");
    // The kernel detaches the last contender's program in the background.
    std::this_thread::sleep_for(std::chrono::milliseconds(100));
    // Whatever else the machine does only ever adds time.
    double least = cpu_seconds(task.get(), load.command);
    for (int again = 1; again < load.runs; ++again)
        least = std::min(least, cpu_seconds(task.get(), load.command));
    close(link);
    return least;
}

// The median, and the range that holds the true median with a chance of about 95%.
std::string summary(std::vector<double> ratios) {
    std::sort(ratios.begin(), ratios.end());
    const size_t middle = ratios.size() / 2;
    const size_t reach =
        std::min(static_cast<size_t>(std::sqrt(ratios.size())), (ratios.size() - 1) / 2);
    if (ratios.at(middle) == 0)
        return "-";
    return fmt::format("{:.3f} ({:.3f} to {:.3f})", ratios.at(middle), ratios.at(middle - reach),
                       ratios.at(middle + reach));
}

void compare(const Load &load, int rounds) {
    std::array<std::vector<double>, 3> ratios;
    for (int round = 0; round < rounds; ++round) {
        std::array<double, 3> seconds{};
        for (int turn = 0; turn < 3; ++turn) {
            const auto contender = static_cast<Contender>((turn + round) % 3);
            seconds.at(contender) = measure(load, contender);
        }
        for (const Contender contender : {empty, probe})
            ratios.at(contender).push_back(seconds.at(contender) / seconds[none]);
    }
    fmt::print("{:<32}{:<26}{}\n", load.name, summary(ratios[empty]), summary(ratios[probe]));
    std::fflush(stdout);
}

void run(int rounds, const std::string &only) {
    const std::string self = std::filesystem::read_symlink("/proc/self/exe");
    const std::string work =
        std::filesystem::temp_directory_path() / fmt::format("bench-{}", getpid());
    std::filesystem::create_directory(work);
    const auto remove = [](const std::string *path) { std::filesystem::remove_all(*path); };
    const std::unique_ptr<const std::string, decltype(remove)> at_the_end(&work, remove);
    std::ofstream(work + "/unit.cpp")
        << "#include <map>\n#include <string>\n"
           "std::map<std::string, int> f() { return {{\"a\", 1}}; }\n";
    {
        std::ofstream lines(work + "/lines");
        std::mt19937_64 random(1); // NOLINT(cert-msc*): the same input each time
        for (int line = 0; line < 300000; ++line)
            lines << random() << '\n';
    }
    const std::string cpus = std::to_string(std::thread::hardware_concurrency());
    const std::array<Load, 5> loads{{
        {"faults", {self, "faults", "1"}, 9},
        {fmt::format("faults on {} CPUs", cpus), {self, "faults", cpus}, 9},
        {"faults beside 2,000 groups", {self, "faults", "1"}, 9, 2000},
        {"sort", {"sort", "--parallel=1", "-o", "/dev/null", work + "/lines"}, 3},
        {"compile", {"c++", "-O2", "-S", "-o", "/dev/null", work + "/unit.cpp"}, 3},
    }};
    fmt::print("{:<32}{:<26}{}\n", "CPU time against no probe", "empty program", "probe");
    for (const Load &load : loads)
        if (only.empty() || load.name == only)
            compare(load, rounds);
}

} // namespace

int main(int argc, char **argv) try {
    const Words words(argv + 1, argv + argc);
    if (words.size() == 2 && words[0] == "faults")
        return fault_loop(std::stoi(words[1]));
    run(words.empty() ? 21 : std::max(std::stoi(words[0]), 1), words.size() > 1 ? words[1] : "");
    return 0;
} catch (const std::exception &error) {
    return std::fprintf(stderr, "bench_probe: %s\n", error.what()) > 0 ? 1 : 2;
}
