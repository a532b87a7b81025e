// Callers built against older and newer headers pass shorter and longer structs.
#include "catch.hpp"

#include <cgplugin/cgplugin.h>

#include <cstring>
#include <memory>

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

namespace {

template <class T>
using Owned = std::unique_ptr<T, void (*)(T *)>;

/// A struct as another header would make it. Touching a byte past its size is a crash.
class Resized {
public:
    Resized(const void *options, size_t known, uint32_t size)
        : pages_(static_cast<char *>(mmap(nullptr, 2 * page_, PROT_READ | PROT_WRITE,
                                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0))) {
        REQUIRE(pages_ != MAP_FAILED);
        REQUIRE(mprotect(pages_ + page_, page_, PROT_NONE) == 0);
        data = pages_ + page_ - size;
        std::memcpy(data, options, std::min<size_t>(known, size));
        std::memcpy(data, &size, sizeof size);
    }
    Resized(const Resized &) = delete;
    ~Resized() { munmap(pages_, 2 * page_); }

    char *data = nullptr;

private:
    size_t page_ = sysconf(_SC_PAGESIZE);
    char *pages_;
};

/// `first_size` is the struct's size in release 1.0. It stays as it is when the struct grows.
template <class T, class Call>
void check_sizes(uint32_t first_size, T options, const Call &call) {
    const auto call_with = [&](uint32_t size, char last_byte) {
        const Resized resized(&options, sizeof options, size);
        if (size > sizeof options)
            resized.data[size - 1] = last_byte;
        return call(reinterpret_cast<const T *>(resized.data));
    };
    CHECK(call_with(sizeof options, 0) == CGP_OK);
    CHECK(call_with(first_size, 0) == CGP_OK);
    CHECK(call_with(first_size - 8, 0) == CGP_E_INVALID);
    CHECK(call_with(sizeof options + 64, 0) == CGP_OK);
    CHECK(call_with(sizeof options + 64, 1) == CGP_E_UNSUPPORTED);
    options.size = 0;
    CHECK(call(&options) == CGP_E_INVALID);
}

struct Fixture {
    Fixture() {
        const cgp_context_options options{.size = sizeof options, .flags = CGP_CONTEXT_TEMPORARY};
        REQUIRE(cgp_context_open(&options, &context, nullptr) == CGP_OK);
        REQUIRE(cgp_context_root(context, &root, nullptr) == CGP_OK);
        REQUIRE(cgp_group_create(root, "job", nullptr, &job, nullptr) == CGP_OK);
    }
    Fixture(const Fixture &) = delete;
    ~Fixture() {
        cgp_group_destroy(job, nullptr, nullptr, nullptr);
        cgp_group_close(job);
        cgp_group_close(root);
        cgp_context_close(context);
    }

    cgp_context *context = nullptr;
    cgp_group *root = nullptr;
    cgp_group *job = nullptr;
};

} // namespace

TEST_CASE("context options of any size are read within that size") {
    const cgp_context_options options{.flags = CGP_CONTEXT_TEMPORARY};
    const auto open = [](const auto *given) {
        cgp_context *context = nullptr;
        const int result = cgp_context_open(given, &context, nullptr);
        cgp_context_close(context);
        return result;
    };
    check_sizes(72, options, open);
}

TEST_CASE_METHOD(Fixture, "group and destroy options of any size are read within that size") {
    const auto create_and_destroy = [&](const cgp_group_options *create,
                                        const cgp_destroy_options *destroy) {
        cgp_group *step = nullptr;
        int result = cgp_group_create(job, "step", create, &step, nullptr);
        if (result == CGP_OK && (result = cgp_group_destroy(step, destroy, nullptr, nullptr)))
            CHECK(cgp_group_remove(step, nullptr) == CGP_OK);
        cgp_group_close(step);
        return result;
    };
    check_sizes(32, cgp_group_options{},
                [&](auto *given) { return create_and_destroy(given, {}); });
    check_sizes(16, cgp_destroy_options{},
                [&](auto *given) { return create_and_destroy({}, given); });
}

TEST_CASE_METHOD(Fixture, "spawn and attach options of any size are read within that size") {
    const char *const argv[] = {"/bin/sleep", "600", nullptr};
    int32_t pid = 0;
    check_sizes(64, cgp_spawn_options{},
                [&](auto *given) { return cgp_group_spawn(job, argv, given, &pid, nullptr); });
    check_sizes(16, cgp_attach_options{},
                [&](auto *given) { return cgp_group_attach(job, &pid, 1, given, nullptr); });
    REQUIRE(cgp_group_kill(job, 0, nullptr) == CGP_OK);
    int children = 0;
    while (wait(nullptr) > 0)
        children++;
    CHECK(children == 3);
}

TEST_CASE_METHOD(Fixture, "watch options and events of any size stay within that size") {
    cgp_watch *watch = nullptr;
    REQUIRE(cgp_watch_new(&watch, nullptr) == CGP_OK);
    const Owned<cgp_watch> owner(watch, cgp_watch_free);
    uint64_t tag = 0;
    check_sizes(24, cgp_watch_options{},
                [&](auto *given) { return cgp_watch_add(watch, job, ++tag, given, nullptr); });

    // The group is empty, so each of the accepted tags has an event.
    const cgp_event blank{};
    for (const uint32_t size : {size_t{24}, sizeof blank, sizeof blank + 64}) {
        const Resized resized(&blank, sizeof blank, size);
        auto *event = reinterpret_cast<cgp_event *>(resized.data);
        REQUIRE(cgp_watch_read(watch, event, nullptr) == CGP_OK);
        CHECK(event->size == size);
        CHECK(event->type == CGP_EVENT_EMPTY);
    }
}

TEST_CASE_METHOD(Fixture, "the options of node.h of any size are read within that size") {
    check_sizes(64, cgp_place_options{}, [](auto *given) {
        uint64_t cpus = 0;
        return cgp_place_capacity(given, CGP_NODE_ANY, CGP_RESOURCE_CPUS, &cpus, nullptr);
    });
    check_sizes(24, cgp_ledger_options{}, [](auto *given) {
        cgp_ledger *ledger = nullptr;
        const int result = cgp_ledger_open(given, &ledger, nullptr);
        cgp_ledger_close(ledger);
        return result;
    });
    check_sizes(32, cgp_discovery_options{}, [](auto *given) {
        cgp_accelerators *accelerators = nullptr;
        const int result = cgp_accelerators_discover(given, &accelerators, nullptr);
        cgp_accelerators_free(accelerators);
        return result;
    });
    const char *const nobody[] = {nullptr};
    const auto sweep_job = [&](const cgp_sweep_options *given) {
        cgp_sweep *sweep = nullptr;
        const int result = cgp_group_sweep(job, given, &sweep, nullptr);
        cgp_sweep_free(sweep);
        return result;
    };
    check_sizes(48, cgp_sweep_options{.listed_usec = cgp_clock_usec(), .live = nobody}, sweep_job);
}
