// The main of every Catch2 program. It writes each test's outcome where test/run asks for it.
#define CATCH_CONFIG_RUNNER
#include "catch.hpp"

#include <cstdlib>
#include <fstream>
#include <iostream>

#ifdef CGP_CATCH_V3
#include <catch2/catch_session.hpp>
#include <catch2/catch_test_case_info.hpp>
#include <catch2/reporters/catch_reporter_event_listener.hpp>
#include <catch2/reporters/catch_reporter_registrars.hpp>
using ListenerBase = Catch::EventListenerBase;
using AssertionHandled = void;
#else
using ListenerBase = Catch::TestEventListenerBase;
using AssertionHandled = bool;
#endif

namespace {

std::string skip_reason;

// The file is opened for each line, so tests that count descriptors or fork never meet it.
void record(const std::string &outcome, const std::string &name, const std::string &reason = "") {
    if (const char *path = std::getenv("CGP_TEST_RESULTS"))
        std::ofstream(path, std::ios::app) << outcome << '\t' << name << '\t' << reason << '\n';
}

class Outcomes : public ListenerBase {
public:
    using ListenerBase::ListenerBase;

    void testCaseStarting(const Catch::TestCaseInfo &test) override {
        ListenerBase::testCaseStarting(test);
        name_ = test.name;
        skip_reason.clear();
        first_failure_.clear();
        record("started", name_);
    }

    AssertionHandled assertionEnded(const Catch::AssertionStats &stats) override {
        if (!stats.assertionResult.isOk() && first_failure_.empty()) {
            const Catch::SourceLineInfo place = stats.assertionResult.getSourceInfo();
            first_failure_ = std::string("at ") + place.file + ":" + std::to_string(place.line);
        }
        return ListenerBase::assertionEnded(stats);
    }

    void testCaseEnded(const Catch::TestCaseStats &stats) override {
        if (stats.totals.testCases.failed > 0) {
            record("failed", name_, first_failure_);
        } else if (skip_reason.empty()) {
            record("passed", name_);
        } else {
            std::cout << "SKIPPED " << name_ << ": " << skip_reason << '\n' << std::flush;
            record("skipped", name_, skip_reason);
        }
        ListenerBase::testCaseEnded(stats);
    }

private:
    std::string name_;
    std::string first_failure_;
};

} // namespace

CATCH_REGISTER_LISTENER(Outcomes)

void skip_test(const std::string &reason) {
    skip_reason = reason.empty() ? "no reason given" : reason;
    // Catch2 takes this as the end of a test whose failure, if any, is already counted.
    throw Catch::TestFailureException{};
}

int main(int argc, char **argv) {
    return Catch::Session().run(argc, argv);
}
