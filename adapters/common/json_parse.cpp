// Text to values, through RapidJSON's iterative reader.
#include "common/files.hpp"
#include "common/handles.hpp"
#include "common/json.hpp"
#include "common/text.hpp"

#include <fmt/core.h>
#include <rapidjson/error/en.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <map>

namespace adapter::json {

namespace rj = cgp_rapidjson;

// A type of its own, because RapidJSON reads from a private copy of a plain StringStream.
struct LineStream : rj::StringStream {
    using rj::StringStream::StringStream;
    char Take() {
        line += Peek() == '\n' ? 1 : 0;
        return rj::StringStream::Take();
    }
    size_t line = 1;
};

class Builder : public rj::BaseReaderHandler<rj::UTF8<>, Builder> {
public:
    Builder(const LineStream &stream, std::string_view origin, size_t max_depth)
        : stream_(stream), origin_(origin), max_depth_(max_depth) {}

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
        throw Failure(CGP_E_INVALID, fmt::format("{}:{}: {}", origin_, stream_.line, why));
    }

    Value &add(Value::Type type) {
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
        if (open_.size() >= max_depth_)
            refuse(fmt::format("nested deeper than the limit of {} levels", max_depth_));
        open_.push_back({&add(type), {}});
        return true;
    }
    bool close() {
        open_.pop_back();
        return true;
    }

    const LineStream &stream_;
    std::string_view origin_;
    size_t max_depth_;
    Value root_;
    std::vector<Container> open_;
    std::string key_;
};

Value parse(std::string_view bytes, std::string_view origin, Bounds bounds) {
    if (bytes.size() > bounds.max_bytes)
        throw Failure(CGP_E_INVALID, fmt::format("{} is larger than the limit of {} bytes", origin,
                                                 bounds.max_bytes));
    const std::string text = decode_text(std::string(bytes), origin);
    if (trim(text).empty())
        throw Failure(CGP_E_INVALID, fmt::format("{} is empty: it must hold JSON", origin));

    constexpr unsigned flags = rj::kParseIterativeFlag | rj::kParseNumbersAsStringsFlag |
                               rj::kParseCommentsFlag | rj::kParseTrailingCommasFlag;
    LineStream stream(text.c_str());
    Builder builder(stream, origin, bounds.max_depth);
    const rj::ParseResult result = rj::Reader().Parse<flags>(stream, builder);
    if (!result.IsError())
        return builder.take();

    const std::string_view before = std::string_view(text).substr(0, result.Offset());
    const std::string_view rest = std::string_view(text).substr(before.size());
    const std::string found = trim(rest).empty()
                                  ? "the end: is it cut short?"
                                  : "'" + printable(rest.substr(0, rest.find('\n')), 40) + "'";
    // The iterative reader calls any text that does not begin as JSON empty.
    const rj::ParseErrorCode code =
        result.Code() == rj::kParseErrorDocumentEmpty ? rj::kParseErrorValueInvalid : result.Code();
    throw Failure(CGP_E_INVALID, fmt::format("{}:{}: not valid JSON. {} Found {}", origin,
                                             1 + std::count(before.begin(), before.end(), '\n'),
                                             rj::GetParseError_En(code), found));
}

Value parse_file(const std::string &path, Bounds bounds) {
    return parse(read_file(path, bounds.max_bytes), path, bounds);
}

} // namespace adapter::json
