// From counters to a verdict.
#include "catch.hpp"
#include "model/size.hpp"
#include "model/verdict.hpp"

using namespace cgp;

TEST_CASE("a limit that was reached is no verdict without a kill", "[verdict]") {
    CHECK(judge({.hits = {{CGP_VERDICT_OOM_LIMIT, "/job", GiB}}}).code == CGP_VERDICT_OK);
}

TEST_CASE("a kill names the limit that was hit, or else the node", "[verdict]") {
    const Verdict verdict = judge({.kills = 2, .hits = {{CGP_VERDICT_OOM_ANCESTOR, "/job", GiB}}});
    CHECK(verdict.code == CGP_VERDICT_OOM_ANCESTOR);
    CHECK(verdict.group == "/job");
    CHECK(verdict.certain);
    CHECK_THAT(verdict.sentence, StartsWith("2 processes") && ContainsSubstring("1 GiB"));
    CHECK(judge({.kills = 1, .forks_refused = 5}).code == CGP_VERDICT_OOM_NODE);
}

TEST_CASE("counters that fit two verdicts say so", "[verdict]") {
    const Verdict verdict = judge(
        {.kills = 1,
         .hits = {{CGP_VERDICT_OOM_LIMIT, "/job/step", MiB}, {CGP_VERDICT_OOM_ANCESTOR, "/job"}},
         .inferred = true});
    CHECK(verdict.code == CGP_VERDICT_OOM_LIMIT);
    CHECK_FALSE(verdict.certain);
    CHECK_THAT(verdict.sentence, ContainsSubstring("cannot tell"));
}

TEST_CASE("ok is uncertain where kills are not counted", "[verdict]") {
    CHECK(judge({}).certain);
    CHECK_FALSE(judge({.kills_uncounted = true}).certain);
}
