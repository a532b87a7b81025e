// Sizes and id lists, through the C header.
#include "catch.hpp"
#include "rig/values.hpp"

#include <random>
#include <set>

using namespace rig;

namespace {

using Ids = std::vector<uint32_t>;

uint64_t size_of(const std::string &text) {
    uint64_t bytes = 0;
    call(cgp_size_parse, text.c_str(), &bytes);
    return bytes;
}

Ids ids_of(const std::string &text) {
    return adapter::array<uint32_t>(cgp_ids_parse, text.c_str());
}

std::string list_of(const Ids &ids) {
    return adapter::text(cgp_ids_format, ids.data(), ids.size());
}

} // namespace

TEST_CASE("sizes are read exactly, as people write them", "[text]") {
    const std::vector<std::pair<const char *, uint64_t>> sizes{{"0B", 0},
                                                               {"4096", 4096},
                                                               {"010", 10},
                                                               {"1k", KiB},
                                                               {"256mb", 256 * MiB},
                                                               {"1.5GB", 1536 * MiB},
                                                               {"1 GiB", GiB},
                                                               {" 64M\r\n", 64 * MiB},
                                                               {".5T", 512 * GiB},
                                                               {"0.3K", 307},
                                                               {"7E", 7 * GiB * GiB},
                                                               {"9223372036854775807", INT64_MAX},
                                                               {"1.1E", 1268213655067531673}};
    for (const auto &[text, bytes] : sizes) {
        CAPTURE(text);
        CHECK(size_of(text) == bytes);
    }
}

TEST_CASE("a bad size is refused with its cause", "[text]") {
    const std::vector<std::pair<std::string, const char *>> refusals{
        {"", "empty"},        {"-1", "negative"},
        {"16EB", "8 EiB"},    {"8E", "8 EiB"},
        {"1,5G", "unit"},     {"99999999999999999999", "8 EiB"},
        {"1e3", "unit"},      {"0x10", "unit"},
        {"1G 2M", "unit"},    {"G", "number"},
        {"1.2.3M", "number"}, {"1.500", "fraction"},
        {"nan", "number"},    {std::string(5000, '0'), "longer"}};
    for (const auto &[text, cause] : refusals) {
        uint64_t bytes = 42;
        const Result result = attempt(cgp_size_parse, text.c_str(), &bytes);
        CAPTURE(result);
        CHECK(result == CGP_E_INVALID);
        CHECK(result.says(cause));
        CHECK(result.value == text);
        CHECK(result.message.size() < 400);
        CHECK(bytes == 42);
    }
}

TEST_CASE("sizes are written for people", "[text]") {
    CHECK(adapter::size_text(0) == "0 B");
    CHECK(adapter::size_text(1023) == "1023 B");
    CHECK(adapter::size_text(1536 * MiB) == "1.5 GiB");
    CHECK(adapter::size_text(MiB - 1) == "1 MiB");
    CHECK(adapter::size_text(UINT64_MAX) == "16 EiB");
    std::string buffer = "....";
    CHECK(cgp_size_format(GiB, buffer.data(), 3) == CGP_E_INVALID);
    CHECK(buffer.back() == '.');
}

TEST_CASE("random sizes come back from their text", "[text]") {
    std::mt19937_64 random(Catch::getSeed());
    for (int round = 0; round < 5000; round++) {
        const uint64_t bytes = random() >> (2 + random() % 62);
        CAPTURE(Catch::getSeed(), bytes);
        REQUIRE(size_of(std::to_string(bytes)) == bytes);
        // One decimal is within a twentieth.
        REQUIRE(size_of(adapter::size_text(bytes)) ==
                Between{bytes - bytes / 20, bytes + bytes / 20});

        // A fraction of 1024ths has ten decimals and is exact.
        const std::string decimals = std::to_string(10000000000 + bytes % KiB * 9765625).substr(1);
        REQUIRE(size_of(std::to_string(bytes / KiB) + "." + decimals + "K") == bytes);
    }
}

TEST_CASE("lists are read in any order, and written in the shortest", "[text]") {
    CHECK(ids_of("8,0-3,2") == Ids{0, 1, 2, 3, 8});
    CHECK(ids_of(" 1, 3 - 4\n") == Ids{1, 3, 4});
    CHECK(ids_of("").empty());
    CHECK(ids_of("0-65535").size() == 65536);
    CHECK(list_of({8, 3, 1, 2, 0, 3}) == "0-3,8");
    CHECK(list_of({}).empty());
    CHECK_THROWS_AS(list_of({65536}), cgp::Error);
}

TEST_CASE("a bad list is refused", "[text]") {
    for (const char *text : {"3-1", "-1", "1-", "1-2-3", "a", "1 2", ",", "0-7:2", "65536",
                             "0-4294967296", "18446744073709551616"}) {
        CAPTURE(text);
        uint32_t *ids = nullptr;
        size_t count = 0;
        CHECK(attempt(cgp_ids_parse, text, &ids, &count) == CGP_E_INVALID);
        CHECK(ids == nullptr);
    }
    CHECK_THROWS_WITH(ids_of(std::string(600000, '0')), ContainsSubstring("longer"));
}

TEST_CASE("random lists come back from their text", "[text]") {
    std::mt19937 random(Catch::getSeed());
    for (int round = 0; round < 1000; round++) {
        const uint32_t range = 2U << random() % 16;
        std::set<uint32_t> chosen;
        for (auto left = random() % 40; left > 0; left--)
            chosen.insert(static_cast<uint32_t>(random() % range));
        const Ids ids(chosen.begin(), chosen.end());
        CAPTURE(Catch::getSeed(), round);
        REQUIRE(ids_of(list_of(ids)) == ids);
    }
}
