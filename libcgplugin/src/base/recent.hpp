// Answers that change rarely, and that a look at many groups would else ask for with each of them.
#pragma once

#include "base/deadline.hpp"

#include <map>
#include <mutex>

namespace cgp {

template <class Key, class Value>
class Recent {
public:
    static constexpr uint32_t longest_age_ms = 250;

    template <class Ask>
    Value get(const Key &key, Ask ask) {
        const std::lock_guard one_thread(mutex_);
        if (expiry_.passed()) {
            known_.clear();
            expiry_ = Deadline(longest_age_ms);
        }
        const auto found = known_.find(key);
        return (found != known_.end() ? found : known_.emplace(key, ask()).first)->second;
    }

private:
    std::mutex mutex_;
    Deadline expiry_{0};
    std::map<Key, Value> known_;
};

} // namespace cgp
