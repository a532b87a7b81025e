// JSON out. RapidJSON quotes the strings; its writer answers misuse with assert(), which would end
// the host daemon, so the nesting is kept here.
#include "base/json.hpp"
#include "base/text.hpp"

#include <fmt/format.h>
#include <rapidjson/writer.h>

#include <cmath>
#include <stdexcept>

namespace cgp::json {
namespace {

// NOLINTBEGIN(readability-identifier-naming): RapidJSON's names
struct Output {
    using Ch = char;
    void Put(char c) { text += c; }
    void Flush() {}
    std::string text;
};
// NOLINTEND(readability-identifier-naming)

void require(bool condition, const char *rule) {
    if (!condition)
        throw std::logic_error(std::string("JSON writer: ") + rule);
}

} // namespace

std::string Writer::quoted(std::string_view bytes) const {
    Output output;
    cgp_rapidjson::Writer<Output>(output).String(style_ == Style::verbatim ? std::string(bytes)
                                                                           : valid_utf8(bytes));
    return std::move(output.text);
}

void Writer::new_line() {
    if (style_ == Style::pretty)
        out_.append("\n").append(2 * closers_.size(), ' ');
}

void Writer::separate() {
    if (!first_)
        out_ += ',';
    first_ = false;
    new_line();
}

Writer &Writer::token(std::string_view text) {
    require(!closers_.empty() || out_.empty(), "a document is one value");
    require(after_key_ || !closers_.ends_with('}'), "a member needs a key");
    if (closers_.ends_with(']'))
        separate();
    after_key_ = false;
    out_ += text;
    return *this;
}

Writer &Writer::begin(char open, char close) {
    token({&open, 1});
    closers_ += close;
    first_ = true;
    return *this;
}

Writer &Writer::end() {
    require(!closers_.empty() && !after_key_, "there is nothing to end here");
    const char close = closers_.back();
    closers_.pop_back();
    if (!first_)
        new_line();
    first_ = false;
    out_ += close;
    return *this;
}

Writer &Writer::key(std::string_view name) {
    require(closers_.ends_with('}') && !after_key_, "a key cannot stand here");
    separate();
    out_ += quoted(name) + (style_ == Style::pretty ? ": " : ":");
    after_key_ = true;
    return *this;
}

Writer &Writer::value(std::string_view text) {
    return token(quoted(text));
}

Writer &Writer::value(double number) {
    return std::isfinite(number) ? token(fmt::format("{}", number)) : null();
}

const std::string &Writer::str() const {
    require(closers_.empty() && !out_.empty(), "the document is unfinished");
    return out_;
}

} // namespace cgp::json
