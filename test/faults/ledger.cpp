// Whatever fails while a job is placed, no other job loses or shares what it holds.
#include "inject.hpp"
#include "kernel/kernel.hpp"

using adapter::Ledger, adapter::Placement, adapter::Request;
using faults::Kind;

namespace {

struct Node {
    Node() {
        settings.path = file.path().c_str();
        settings.parent = box.root;
        call(cgp_request_add, one_cpu.get(), CGP_NODE_ANY, CGP_RESOURCE_CPUS, 1);
        call(cgp_ledger_place, open().get(), "first", one_cpu.get(), nullptr, nullptr);
        first_cpu = cpus_of("first");
    }

    Ledger open() const { return make<Ledger>(cgp_ledger_open, &settings); }
    std::string cpus_of(const char *name) const {
        return cgp_placement_cpus(make<Placement>(cgp_ledger_get, open().get(), name).get());
    }

    int place_second() const {
        cgp_ledger *ledger = nullptr;
        int result = faults::attempt(cgp_ledger_open, &settings, &ledger);
        if (result == CGP_OK)
            result = faults::attempt(cgp_ledger_place, ledger, "second", one_cpu.get(), nullptr,
                                     nullptr);
        cgp_ledger_close(ledger);
        return result;
    }

    void verify(bool succeeded) const {
        const Names names = adapter::array<std::string, char *>(cgp_ledger_names, open().get());
        const bool placed = std::ranges::count(names, "second") == 1;
        // A caller may be killed after its change is made.
        REQUIRE((placed == succeeded || (placed && kind == Kind::deaths)));
        REQUIRE(cpus_of("first") == first_cpu);
        if (placed)
            REQUIRE(cpus_of("second") != first_cpu);
        call(cgp_ledger_release, open().get(), "second");
    }

    Sandbox box;
    ScratchFile file;
    cgp_ledger_options settings = options<cgp_ledger_options>();
    Request one_cpu = make<Request>(cgp_request_new);
    std::string first_cpu;
    Kind kind = GENERATE(Kind::system_calls, Kind::allocations, Kind::deaths);
};

} // namespace

TEST_CASE_METHOD(Node, "A placement that meets a fault keeps the reservations of others") {
    faults::fail_each(
        kind, {[] {}, [&] { return place_second(); }, [&](bool succeeded) { verify(succeeded); }});
}

TEST_CASE_METHOD(Node, "A lost ledger that meets a fault is still rebuilt from the groups") {
    // It has no limit, so only the copy of its placement tells which CPU it holds.
    const Job first = box.root.create("first");
    call(cgp_ledger_bind, open().get(), "first");
    faults::fail_each(kind, {[&] { unlink(settings.path); }, [&] { return place_second(); },
                             [&](bool succeeded) { verify(succeeded); }});
}
