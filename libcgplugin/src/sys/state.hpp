// State that outlives a process but not a boot: a versioned JSON file of flat records.
#pragma once

#include "sys/lock.hpp"

#include <map>
#include <optional>
#include <string>
#include <variant>
#include <vector>

namespace cgp {

struct Record {
    using List = std::vector<std::string>;
    std::map<std::string, std::variant<uint64_t, std::string, List>> fields;

    // These throw CGP_E_INVALID if the field is missing or of another type.
    uint64_t number(const std::string &key) const;
    const std::string &text(const std::string &key) const;
    const List &list(const std::string &key) const;

    static Record parse(std::string_view json);
    std::string str() const;
};

class StateFile {
public:
    // `format` says what the file holds, so that one kind is never taken for another.
    StateFile(const std::string &path, std::string format);

    const std::string &path() const { return path_; }
    // Nothing if there is no file or it is from another boot. CGP_E_INVALID if it is damaged, and
    // CGP_E_UNSUPPORTED if it is not ours to replace.
    std::optional<std::vector<Record>> read() const;
    // A reader sees the old content or the new, whenever the writer dies. Hold the lock.
    void replace(const std::vector<Record> &records) const;
    Lock &lock() { return lock_; }

private:
    std::string path_;
    std::string format_;
    Lock lock_;
};

} // namespace cgp
