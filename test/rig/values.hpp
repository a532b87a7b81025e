// The C header's plain objects, in a form that assertions can compare and print.
#pragma once

#include "common/handles.hpp"

#include <initializer_list>
#include <iosfwd>
#include <string_view>

namespace rig {

using adapter::call;
using adapter::make;
using adapter::options;

constexpr uint64_t KiB = 1024;
constexpr uint64_t MiB = 1024 * KiB;
constexpr uint64_t GiB = 1024 * MiB;

// What a call returned. It compares equal to its code.
struct Result {
    // Frees the error, and throws if that breaks a promise which the header makes for all errors.
    Result(int returned, cgp_error *error);

    int code;
    int number = 0;
    std::string message;
    std::string path;
    std::string value;
    std::string advice;

    bool operator==(int other) const { return code == other; }
    bool says(std::string_view words) const { return message.find(words) != std::string::npos; }
};
std::ostream &operator<<(std::ostream &stream, const Result &result);

// As adapter::call, but a failure is a result.
template <class Function, class... Arguments>
Result attempt(Function function, Arguments... arguments) {
    cgp_error *error = nullptr;
    const int code = function(arguments..., &error);
    return {code, error};
}

// As adapter::make, but a failure is a result, and the handle is dropped.
template <class Owner, class Function, class... Arguments>
Result attempt_make(Function function, Arguments... arguments) {
    typename Owner::pointer raw = nullptr;
    Result result = attempt(function, arguments..., &raw);
    const Owner owner(raw);
    if ((result == CGP_OK) != (raw != nullptr))
        throw std::logic_error("a handle must come with success, and only then");
    return result;
}

// A handle that can be copied, and passed straight to the C functions.
template <class Owner>
class Shared {
public:
    explicit Shared(Owner owner) : object_(std::move(owner)) {}
    operator typename Owner::pointer() const { return object_.get(); }

private:
    std::shared_ptr<typename Owner::element_type> object_;
};

struct Limit {
    uint32_t key;
    std::string text;
    uint64_t qualifier = 0;
};

class Limits : public Shared<adapter::Limits> {
public:
    Limits();
    Limits(std::initializer_list<Limit> limits);
    bool has(uint32_t key, uint64_t qualifier = 0) const;
    uint64_t at(uint32_t key, uint64_t qualifier = 0) const; // throws if absent
    std::string list(uint32_t key) const;
};

// Rules as "allow c 1:3 rw" and "deny /dev/zero".
class Policy : public Shared<adapter::Devices> {
public:
    explicit Policy(uint32_t default_action, const std::vector<std::string> &rules = {});
};

class Sample {
public:
    explicit Sample(const cgp_stats *stats);
    bool has(uint32_t key) const { return values_.at(key).has_value(); }
    uint64_t at(uint32_t key) const; // throws if absent
    std::string quality(uint32_t key) const { return cgp_quality_name(qualities_.at(key)); }

private:
    std::vector<std::optional<uint64_t>> values_;
    std::vector<uint32_t> qualities_;
};

// It compares equal to its name.
struct Verdict {
    explicit Verdict(const cgp_verdict *verdict);

    uint32_t code;
    std::string name;
    std::string sentence;
    std::string group;
    bool certain;

    bool operator==(const char *other) const { return name == other; }
};
std::ostream &operator<<(std::ostream &stream, const Verdict &verdict);

// Compares equal to the figures from `low` to `high`.
struct Between {
    uint64_t low;
    uint64_t high;

    bool operator==(uint64_t figure) const { return low <= figure && figure <= high; }
};
std::ostream &operator<<(std::ostream &stream, const Between &range);
// Within 10% or 16 MiB, whichever is more.
Between about(uint64_t bytes);

} // namespace rig
