#include "base/json.hpp"

#include "base/text.hpp"
#include "catch.hpp"

#include <cmath>
#include <random>

using namespace cgp::json;
using namespace std::string_literals;

namespace {

Value read(std::string_view text) {
    return parse(text, "f.json");
}

std::string utf16(std::u16string_view text, bool big_endian) {
    std::string bytes;
    for (const char16_t unit : text)
        for (const bool high : {big_endian, !big_endian})
            bytes += static_cast<char>(high ? unit >> 8U : unit);
    return bytes;
}

} // namespace

TEST_CASE("JSON reads the same however it was saved") {
    const std::u16string wide = u"{\r\n\"name\": \"\u00e9\U0001F600\"}";
    for (const std::string &bytes :
         {"{\n\"name\": \"é😀\"}"s, "\xef\xbb\xbf{\r\n\"name\": \"é😀\"}\r\n"s,
          "{\r\"name\": \"é😀\"}"s, "{ // why\n\" NAME\": /* so */ \"é😀\",}"s, utf16(wide, false),
          utf16(wide, true), utf16(u"\ufeff" + wide, false), utf16(u"\ufeff" + wide, true)}) {
        const Value root = read(bytes);
        CHECK(root.at("name").string() == "é😀");
        CHECK(root.at("name").line() == 2);
    }
}

TEST_CASE("numbers, booleans and keywords may be quoted and in any case") {
    for (const char *text : {"8", "8.0", "0.8e1", R"("8")", R"(" +08 ")"})
        CHECK(read(text).integer() == 8);
    CHECK(read("-9223372036854775808").integer() == INT64_MIN);
    CHECK(read("18446744073709551615").unsigned_integer() == UINT64_MAX);
    CHECK(read(R"("-1.5")").number() == -1.5);
    for (const char *text : {"true", "1", R"("True")", R"("YES")", R"("on")"})
        CHECK(read(text).boolean());
    for (const char *text : {"false", "0", R"("FALSE")", R"("No")"})
        CHECK_FALSE(read(text).boolean());
    CHECK(read(R"("Pic")").keyword({"nikhef", "pic"}) == 1);
    CHECK(read(R"("a")").strings() == std::vector{"a"s});
    CHECK(read(R"({"a": null})").integer_or("a", 3) == 3);
}

TEST_CASE("what is not quite a number is refused, not misread") {
    for (const char *text : {"8.5", "true", "null", "[8]", "9223372036854775808", "1e18", R"("")",
                             R"("8x")", R"("0x10")", R"("1,000")", R"("nan")", R"("+-8")"})
        CHECK_THROWS_WITH(read(text).integer(), ContainsSubstring("write a whole number"));
    CHECK_THROWS(read("-1").unsigned_integer());
    CHECK_THROWS(read("-1.0").unsigned_integer());
    CHECK_THROWS(read("11").integer(0, 10));
    CHECK_THROWS(read(R"("inf")").number());
    CHECK_THROWS(read("2").boolean());
    CHECK_THROWS(read(R"("a\u0000b")").string());
}

TEST_CASE("an error names the file, the line, the key, the value and the fix") {
    const Value root = read("{\"a\": {\n\"b\": [1,\n\"may\\nbe\"]}}");
    CHECK_THROWS_WITH(root.at("a").at("b").items()[1].boolean(),
                      R"(f.json:3: a.b[1] is "may\nbe": write true or false)");
    CHECK_THROWS_WITH(root.at("a").at("c"), R"(f.json:1: a has no value for "c": add one)");
    CHECK_THROWS_WITH(root.at("a").refuse_unknown_keys({"c"}),
                      R"(f.json:2: a.b is not a known key: use one of "c")");
    CHECK(root.unknown_keys({"A"}).empty());
    CHECK_THROWS_WITH(root.items(), "f.json:1: the top level is an object: write a list, in [ ]");
}

TEST_CASE("text that is not one JSON document is refused") {
    CHECK_THROWS_WITH(read("{\"a\": 1\n\"b\": 2}"), StartsWith("f.json:2: not valid JSON"));
    CHECK_THROWS_WITH(read(R"({"a": [1)"), ContainsSubstring("cut short"));
    CHECK_THROWS_WITH(read(" \n"), ContainsSubstring("is empty"));
    CHECK_THROWS_WITH(read("{} \0{}"s), ContainsSubstring("NUL"));
    CHECK_THROWS_WITH(read("\xff\xfe{"), StartsWith("f.json:1: not valid JSON"));
    for (const char *text : {"{} {}", "{},", "1,", "[,]", "{,}", "{} /*", "// nothing", "]"})
        CHECK_THROWS_WITH(read(text), ContainsSubstring("not valid JSON"));
}

TEST_CASE("a repeated key is refused, in any letter case") {
    CHECK_THROWS_WITH(read("{\"a\": 1,\n\"a\": 2}"),
                      R"(f.json:2: "a" repeats the key of line 1: keep one)");
    CHECK_THROWS_WITH(read(R"({"a": 1, "A": 2})").find("a"), ContainsSubstring("repeats"));
}

TEST_CASE("size and nesting are bounded") {
    CHECK_NOTHROW(read(std::string(32, '[') + std::string(32, ']')));
    CHECK_THROWS_WITH(read(std::string(1000000, '[')), ContainsSubstring("limit of 32 levels"));
    CHECK_THROWS_WITH(parse("[1, 2]", "f", {.max_values = 2}), ContainsSubstring("2 values"));
    CHECK_THROWS_WITH(parse("[1, 2]", "f", {.max_bytes = 5}), ContainsSubstring("limit of 5"));
}

TEST_CASE("damaged JSON gives a value or an error that names the file") {
    const std::string sample =
        R"({"a": [1, -2.5e3, "x\u00e9\ud83d\ude00", {"b": null}], /**/ "c": true})";
    std::mt19937 random(1);
    for (int round = 0; round < 5000; ++round) {
        std::string text = sample.substr(0, 1 + random() % (2 * sample.size()));
        for (int changes = 0; changes < 2; ++changes)
            text[random() % text.size()] = sample[random() % (sample.size() + 1)];
        try {
            const Value value = read(text);
            CHECK(value.line() == 1);
        } catch (const std::runtime_error &error) {
            CHECK_THAT(error.what(), StartsWith("f.json"));
        }
    }
}

TEST_CASE("the writer lays out every kind of value") {
    Writer out;
    out.begin_object().member("s", "a\"\n\x01").member("max", UINT64_MAX).member("yes", true);
    out.member("none", std::optional<int>()).member("list", std::vector{0.5, std::nan("")});
    CHECK(out.key("empty").begin_object().end().end().str() ==
          R"({"s":"a\"\n\u0001","max":18446744073709551615,"yes":true,"none":null,)"
          R"("list":[0.5,null],"empty":{}})");
    Writer pretty(Writer::Style::pretty);
    CHECK(pretty.begin_object().member("a", std::vector{1, 2}).end().str() ==
          "{\n  \"a\": [\n    1,\n    2\n  ]\n}");
}

TEST_CASE("the writer replaces bytes that are not UTF-8, and nothing else") {
    const auto written = [](const std::string &bytes) { return Writer().value(bytes).str(); };
    CHECK(written("é€😀\0"s) == "\"é€😀\\u0000\"");
    CHECK(written("a\xffz") == "\"a\ufffdz\"");
    CHECK(written("\xe2\x82\"") == "\"\ufffd\ufffd\\\"\"");            // cut short before a quote
    CHECK(written("\xc0\xaf") == "\"\ufffd\ufffd\"");                  // overlong
    CHECK(written("\xed\xa0\x80") == "\"\ufffd\ufffd\ufffd\"");        // a surrogate
    CHECK(written("\xf4\x90\x80\x80") == written("\xff\xff\xff\xff")); // above U+10FFFF
}

TEST_CASE("the writer refuses calls that would make invalid JSON") {
    CHECK_THROWS_AS(Writer().begin_object().value(1), std::logic_error);
    CHECK_THROWS_AS(Writer().begin_array().key("a"), std::logic_error);
    CHECK_THROWS_AS(Writer().begin_object().key("a").end(), std::logic_error);
    CHECK_THROWS_AS(Writer().value(1).value(2), std::logic_error);
    CHECK_THROWS_AS(Writer().begin_array().str(), std::logic_error);
}

TEST_CASE("state keeps bytes that are not UTF-8") {
    const std::string name = "caf\xe9";
    CHECK(read(Writer(Writer::Style::verbatim).value(name).str()).string() == name);
}

TEST_CASE("other text files are UTF-8, and no encoding is guessed") {
    CHECK(cgp::plain_text("\xef\xbb\xbf"
                          "a\r\nb\r\n",
                          "f") == "a\nb\n");
    for (const std::string &bytes : {"a\0b\0"s, utf16(u"\ufeffab", false)})
        CHECK_THROWS_WITH(cgp::plain_text(bytes, "f"),
                          StartsWith("f holds NUL bytes") && ContainsSubstring("save it as UTF-8"));
}

TEST_CASE("text in messages is short and on one line") {
    CHECK(cgp::printable("a\nb\x1b[0m") == "a\\nb\\x1b[0m");
    CHECK(cgp::printable("abcdef", 3) == "abc...");
}
