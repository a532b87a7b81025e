// State that outlives a process but not a boot: a versioned JSON file of records.
#pragma once

#include "base/json.hpp"
#include "base/lock.hpp"

#include <functional>

namespace cgp {

class StateFile {
public:
    // `format` says what the file holds, so that one kind is never taken for another.
    StateFile(const std::string &path, std::string format);

    const std::string &path() const { return path_; }
    // Visits each record; none if there is no file or it is from another boot. CGP_E_INVALID if it
    // is damaged, and CGP_E_UNSUPPORTED if it is not ours to replace.
    void read(const std::function<void(const json::Value &)> &visit) const;
    // Each record is a JSON object. A reader sees the old content or the new, whenever the writer
    // dies. Hold the lock.
    void replace(const std::vector<std::string> &records) const;
    Lock &lock() { return lock_; }

private:
    std::string path_;
    std::string format_;
    Lock lock_;
};

} // namespace cgp
