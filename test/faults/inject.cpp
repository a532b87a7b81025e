#include "inject.hpp"

#include "catch.hpp"
#include "trace.hpp"

#include <array>
#include <cerrno>
#include <cstdlib>
#include <iostream>
#include <sched.h>
#include <sys/wait.h>
#include <utility>

namespace {

// Counts down to the allocation that fails; negative while none is to.
long allocations_left =
    -1; // NOLINT(*-avoid-non-const-global-variables): operator new has no other way in

void *allocate(size_t size) noexcept {
    return allocations_left >= 0 && allocations_left-- == 0 ? nullptr : std::malloc(size + 1);
}

} // namespace

void *operator new(size_t size) {
    void *memory = allocate(size);
    if (memory == nullptr)
        throw std::bad_alloc();
    return memory;
}
void *operator new(size_t size, const std::nothrow_t & /*tag*/) noexcept {
    return allocate(size);
}
void operator delete(void *memory) noexcept {
    std::free(memory);
}
void operator delete(void *memory, size_t /*size*/) noexcept {
    std::free(memory);
}

namespace faults {
namespace {

// Bits of the child's exit status, clear of those that sanitizers use.
constexpr int finished = 64;
constexpr int failed = 2;
constexpr int injected = 4;

int with_failing_call(const Trial &trial, size_t index, int error) {
    const auto traced = [&] {
        trace::begin();
        const int result = trial.act();
        trace::end();
        return finished | (result != 0 ? failed : 0);
    };
    const trace::Result result = trace::run(traced, trace::Fault{index, error, trial.reads_btf});
    if (error == 0 && result.injected)
        return finished | failed | injected;
    REQUIRE(WIFEXITED(result.status));
    return WEXITSTATUS(result.status) | (result.injected ? injected : 0);
}

int with_failing_allocation(const Trial &trial, size_t index) {
    allocations_left = static_cast<long>(index);
    const int result = trial.act();
    const bool reached = std::exchange(allocations_left, -1) < 0;
    return finished | (result != 0 ? failed : 0) | (reached ? injected : 0);
}

} // namespace

void fail_each(Kind kind, const Trial &trial) {
    // Errors that the kernel can give at any call, and that say nothing of the cgroup.
    constexpr std::array errors{ENOMEM, EIO, EMFILE};
    // Tracing is several times faster on one CPU.
    cpu_set_t first_cpu{};
    CPU_SET(0, &first_cpu);
    REQUIRE(::sched_setaffinity(0, sizeof first_cpu, &first_cpu) == 0);
    size_t refused = 0;
    for (size_t index = 0;; ++index) {
        const int error =
            kind == Kind::deaths ? 0 : errors.at((index + Catch::getSeed()) % errors.size());
        INFO((kind != Kind::allocations ? "system call " : "allocation ")
             << index << ", errno " << error);
        trial.prepare();
        const int status = kind != Kind::allocations ? with_failing_call(trial, index, error)
                                                     : with_failing_allocation(trial, index);
        REQUIRE((status & ~(failed | injected)) == finished);
        trial.verify((status & failed) == 0);
        if ((status & injected) == 0) {
            REQUIRE((status & failed) == 0);
            // A call may need no memory at all.
            REQUIRE((refused > 0 || (index == 0 && kind == Kind::allocations)));
            std::cout << index << " faults, of which " << refused << " gave an error\n"
                      << std::flush;
            return;
        }
        refused += (status & failed) != 0 ? 1 : 0;
    }
}

} // namespace faults
