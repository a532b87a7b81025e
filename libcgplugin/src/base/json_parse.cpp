// Text to values, through RapidJSON's iterative reader.
#include "base/error.hpp"
#include "base/files.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

#include <fmt/format.h>
#include <rapidjson/encodedstream.h>
#include <rapidjson/error/en.h>
#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <map>

namespace cgp::json {

namespace rj = cgp_rapidjson;

// NOLINTBEGIN(readability-identifier-naming): RapidJSON's names

// RapidJSON's stream, which knows byte order marks, and what error messages need besides.
struct LineStream : rj::AutoUTFInputStream<unsigned, rj::MemoryStream> {
    using AutoUTFInputStream::AutoUTFInputStream;
    // Only LF ends a comment.
    Ch Peek() const {
        return AutoUTFInputStream::Peek() == '\r' ? '\n' : AutoUTFInputStream::Peek();
    }
    Ch Take() {
        const Ch seen = Peek();
        const Ch unit = AutoUTFInputStream::Take();
        line += unit == '\r' || (unit == '\n' && !taken.ends_with('\r')) ? 1 : 0;
        taken += GetType() == rj::kUTF8 || unit < 0x80 ? static_cast<char>(unit) : '?';
        return seen;
    }
    size_t Tell() const { return taken.size(); }

    size_t line = 1;
    std::string taken;
};

// RapidJSON's own allocator hands it a null pointer when memory runs out.
struct Allocator : rj::CrtAllocator {
    static void *Malloc(size_t size) { return Realloc(nullptr, 0, size); }
    static void *Realloc(void *memory, size_t old_size, size_t size) {
        void *result = rj::CrtAllocator().Realloc(memory, old_size, size);
        if (result == nullptr && size != 0)
            throw std::bad_alloc();
        return result;
    }
};

// NOLINTEND(readability-identifier-naming)

class Builder : public rj::BaseReaderHandler<rj::UTF8<>, Builder> {
public:
    Builder(const LineStream &stream, std::string_view origin, Bounds bounds)
        : stream_(stream), origin_(origin), bounds_(bounds) {}

    bool Null() { return scalar(Value::Type::null, ""); }
    bool Bool(bool truth) { return scalar(Value::Type::boolean, truth ? "true" : "false"); }
    bool RawNumber(const char *text, rj::SizeType size, bool) {
        return scalar(Value::Type::number, {text, size});
    }
    bool String(const char *text, rj::SizeType size, bool) {
        return scalar(Value::Type::string, {text, size});
    }
    bool Key(const char *text, rj::SizeType size, bool) {
        key_.assign(text, size);
        const auto [earlier, fresh] = open_.back().key_lines.emplace(key_, stream_.line);
        if (!fresh)
            refuse(fmt::format("\"{}\" repeats the key of line {}: keep one", printable(key_),
                               earlier->second));
        return true;
    }
    bool StartObject() { return open(Value::Type::object); }
    bool StartArray() { return open(Value::Type::array); }
    bool EndObject(rj::SizeType) { return close(); }
    bool EndArray(rj::SizeType) { return close(); }

    Value take() { return std::move(root_); }

private:
    struct Container {
        Value *value; // stays put: its parent gains no child while it is open
        std::map<std::string, size_t> key_lines;
    };

    [[noreturn]] void refuse(std::string_view why) const {
        throw Error(CGP_E_INVALID, fmt::format("{}:{}: {}", origin_, stream_.line, why));
    }

    Value &add(Value::Type type) {
        if (++values_ > bounds_.max_values)
            refuse(fmt::format("more than the limit of {} values", bounds_.max_values));
        Value::Place place{nullptr, std::string(origin_), std::nullopt};
        Value *value = &root_;
        if (!open_.empty()) {
            Value &parent = *open_.back().value;
            place = parent.is_object() ? Value::Place{parent.place_, key_, std::nullopt}
                                       : Value::Place{parent.place_, "", parent.children_.size()};
            value = &parent.children_.emplace_back();
        }
        value->type_ = type;
        value->line_ = stream_.line;
        value->place_ = std::make_shared<Value::Place>(std::move(place));
        return *value;
    }
    bool scalar(Value::Type type, std::string_view text) {
        add(type).text_ = text;
        return true;
    }
    bool open(Value::Type type) {
        if (open_.size() >= bounds_.max_depth)
            refuse(fmt::format("nested deeper than the limit of {} levels", bounds_.max_depth));
        open_.push_back({&add(type), {}});
        return true;
    }
    bool close() {
        open_.pop_back();
        return true;
    }

    const LineStream &stream_;
    std::string_view origin_;
    Bounds bounds_;
    size_t values_ = 0;
    Value root_;
    std::vector<Container> open_;
    std::string key_;
};

Value parse(std::string_view bytes, std::string_view origin, Bounds bounds) {
    if (bytes.size() > bounds.max_bytes)
        throw Error(CGP_E_INVALID, fmt::format("{} is larger than the limit of {} bytes", origin,
                                               bounds.max_bytes));
    constexpr unsigned flags = rj::kParseIterativeFlag | rj::kParseNumbersAsStringsFlag |
                               rj::kParseCommentsFlag | rj::kParseTrailingCommasFlag;
    rj::MemoryStream raw(bytes.data(), bytes.size());
    LineStream stream(raw);
    Builder builder(stream, origin, bounds);
    // UTF-8 is copied and not decoded, so that a name with other bytes in it survives.
    const rj::ParseResult result =
        stream.GetType() == rj::kUTF8
            ? rj::GenericReader<rj::UTF8<>, rj::UTF8<>, Allocator>().Parse<flags>(stream, builder)
            : rj::GenericReader<rj::AutoUTF<unsigned>, rj::UTF8<>, Allocator>().Parse<flags>(
                  stream, builder);
    while (stream.Peek() != 0)
        stream.Take();
    const std::string &text = stream.taken;
    // RapidJSON takes NUL for the end.
    if (raw.Tell() < bytes.size() || (stream.GetType() == rj::kUTF8 && bytes.ends_with('\0')))
        throw Error(CGP_E_INVALID, fmt::format("{} holds NUL bytes, so it is not text", origin),
                    "check that it is the file you meant, and not compressed");
    if (trim(text).empty())
        throw Error(CGP_E_INVALID, fmt::format("{} is empty: it must hold JSON", origin));
    if (!result.IsError())
        return builder.take();

    const std::string_view before = std::string_view(text).substr(0, result.Offset());
    const std::string_view rest = std::string_view(text).substr(before.size());
    const std::string found =
        trim(rest).empty() ? "the end: is it cut short?"
                           : "'" + printable(rest.substr(0, rest.find_first_of("\r\n")), 40) + "'";
    // The iterative reader calls any text that does not begin as JSON empty.
    const rj::ParseErrorCode code =
        result.Code() == rj::kParseErrorDocumentEmpty ? rj::kParseErrorValueInvalid : result.Code();
    throw Error(CGP_E_INVALID, fmt::format("{}:{}: not valid JSON. {} Found {}", origin,
                                           1 + std::count(before.begin(), before.end(), '\n'),
                                           rj::GetParseError_En(code), found));
}

Value parse_file(const std::string &path, Bounds bounds) {
    return parse(read_input(path, bounds.max_bytes), path, bounds);
}

} // namespace cgp::json
