// Loading and unloading the memory probe. Each trial takes a load, so these are slow.
#include "inject.hpp"
#include "kernel/machine.hpp"
#include "kernel/probe_table.hpp"

#include <optional>
#include <utility>

using faults::Kind;

namespace {

struct Node {
    Node() {
        need_probe();
        area.prepare();
        settings.controllers = CGP_CONTROLLER_MEMORY;
        { const Context passing(settings); }
        REQUIRE_FALSE(exists(probe_home));
    }

    // True if the peak is exact.
    static bool measures(const Job &job) {
        REQUIRE(job.run("spike 8M") == silence);
        const Sample last = job.destroy().stats;
        if (last.quality(own_peak) != "sampled")
            REQUIRE(last.at(own_peak) >= 7 * MiB);
        return last.quality(own_peak) == "exact";
    }

    void require_nothing_left() const {
        REQUIRE_FALSE(exists(probe_home));
        REQUIRE(eventually([&] { return bpf_objects() <= objects; }));
    }

    Area area;
    cgp_context_options settings = rooted_at(area.path());
    int objects = bpf_objects();
    Kind kind = GENERATE(Kind::system_calls, Kind::allocations, Kind::deaths);
};

} // namespace

TEST_CASE_METHOD(Node, "A load that meets a fault gives no wrong peak, and leaves nothing",
                 "[probe]") {
    std::optional<Job> root;
    cgp_group *made = nullptr;
    const auto verify = [&](bool) {
        cgp_group_close(std::exchange(made, nullptr));
        if (!root->children().empty())
            measures(root->open("job"));
        root.reset();
        require_nothing_left();
    };
    const auto prepare = [&] { root = Context(settings).root(); };
    const auto create = [&] {
        return faults::attempt(cgp_group_create, *root, "job", nullptr, &made);
    };
    faults::fail_each(kind,
                      {.prepare = prepare, .act = create, .verify = verify, .reads_btf = true});
}

TEST_CASE_METHOD(Node, "An unload that meets a fault spoils no later job, and is finished later",
                 "[probe]") {
    cgp_context *last = nullptr;
    // The probe stays, since its only group is removed by another program.
    const auto prepare = [&] {
        const std::string directory = Context(settings).root().create("job").directory();
        REQUIRE(rmdir(directory.c_str()) == 0);
        REQUIRE(exists(probe_home));
        REQUIRE(cgp_context_open(&settings, &last, nullptr) == CGP_OK);
    };
    const auto close = [&] {
        cgp_context_close(std::exchange(last, nullptr));
        return access(probe_home.c_str(), F_OK) == 0 ? CGP_E_BUSY : CGP_OK;
    };
    const auto verify = [&](bool) {
        REQUIRE(measures(Context(settings).root().create("next")));
        cgp_context_close(std::exchange(last, nullptr));
        require_nothing_left();
    };
    faults::fail_each(kind, {prepare, close, verify});
}
