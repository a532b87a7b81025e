// One object of the configuration, read for one host. It records each key that is asked for, so the
// resolved settings and the unknown keys follow from the code that reads them.
#pragma once

#include "base/json.hpp"
#include "rules/config.hpp"

namespace pbs {

class Section {
public:
    // `object` may be null: then every key has its default.
    Section(const cgp::json::Value *object, std::string name, const Host &host, Config &config);

    // The raw value of a known key; null if it is absent.
    const cgp::json::Value *take(std::string_view key);
    template <class T>
    T resolve(std::string_view key, T value) {
        config_.settings.push_back({name_, std::string(key), value});
        return value;
    }

    // `enabled` after the host and vntype lists; false in any case unless `parent_enabled`.
    bool enabled(bool fallback, bool parent_enabled);
    bool flag(std::string_view key, bool fallback);
    int64_t integer(std::string_view key, int64_t fallback, int64_t min, int64_t max);
    double number(std::string_view key, double fallback, double min, double max);
    uint32_t milliseconds(std::string_view key, double fallback_seconds, double min_seconds);
    uint64_t size(std::string_view key);
    std::string text(std::string_view key, std::string_view fallback);
    std::string absolute_path(std::string_view key);

    bool has(std::string_view key) const { return object_ && object_->find(key); }
    void warn(std::string_view key, std::string_view text);
    void warn_v1_only(std::string_view key, std::string_view consequence);
    void warn_of_unknown_keys();

private:
    bool boolean(const cgp::json::Value &value) const;
    std::optional<bool> listed(std::string_view key);

    const cgp::json::Value *object_;
    std::string name_;
    const Host &host_;
    Config &config_;
    cgp::json::Words known_;
};

} // namespace pbs
