// Whether sampling many groups costs more for each than sampling few.
#include "bench.hpp"

#include <fmt/format.h>

#include <malloc.h>
#include <sys/resource.h>

namespace bench {
namespace {

using namespace adapter;

constexpr uint32_t controllers = CGP_CONTROLLER_MEMORY | CGP_CONTROLLER_CPUACCT;
constexpr size_t many = 10000;

class Flock {
public:
    Flock(size_t count, uint32_t descriptor_budget)
        : context_(open_root(controllers, descriptor_budget)) {
        const auto root = make<Group>(cgp_context_root, context_.get());
        groups_.reserve(count);
        for (size_t i = 0; i < count; ++i)
            groups_.push_back(
                make<Group>(cgp_group_open, root.get(), fmt::format("many/{}", i).c_str()));
        cost(); // opens the files
    }

    // Microseconds for each group.
    double cost() const {
        return microseconds([&] {
                   for (const Group &group : groups_)
                       call(cgp_group_sample, group.get(), sampled, stats_.get());
               }) /
               static_cast<double>(groups_.size());
    }

private:
    Context context_;
    Stats stats_ = make<Stats>(cgp_stats_new);
    std::vector<Group> groups_;
};

void limit_descriptors(rlim_t count) {
    const rlimit limit{count, 1U << 17};
    must(::setrlimit(RLIMIT_NOFILE, &limit), "setrlimit");
}

size_t heap_bytes() {
    const struct mallinfo2 info = ::mallinfo2();
    return info.uordblks + info.hblkhd;
}

} // namespace

void report_scale() {
    const Context context = open_root(controllers);
    const auto root = make<Group>(cgp_context_root, context.get());
    const auto parent = make<Group>(cgp_group_create, root.get(), "many", nullptr);
    for (size_t i = 0; i < many; ++i)
        make<Group>(cgp_group_create, parent.get(), std::to_string(i).c_str(), nullptr);

    limit_descriptors(1U << 17);
    {
        // Ten descriptors for each group hold all of its files.
        const Flock few(many / 10, many);
        const size_t before = heap_bytes();
        const Flock all(many, many * 10);
        const size_t bytes = (heap_bytes() - before) / many;
        std::vector<double> ratios(5);
        for (double &ratio : ratios)
            ratio = all.cost() / median({few.cost(), few.cost(), few.cost()});
        fmt::print("Sampling 10,000 groups costs {:.2f} times as much for each as 1,000, with all "
                   "files held; {} bytes of heap for each group\n",
                   median(ratios), bytes);
    }
    limit_descriptors(1024);
    const Flock pinched(many, 0);
    fmt::print("With RLIMIT_NOFILE 1,024 all are sampled, at {:.0f} us each\n", pinched.cost());
    call(cgp_group_destroy, parent.get(), nullptr, nullptr);
}

} // namespace bench
