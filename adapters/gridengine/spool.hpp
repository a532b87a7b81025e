// The directory in which execd starts a shepherd: what it says of the task, and how to answer.
#pragma once

#include "common/users.hpp"

#include <cstdint>
#include <map>
#include <optional>
#include <stdexcept>
#include <vector>

namespace gridengine {

// What would fail on any host. Every other error is this host's fault.
class UnfitJob : public std::runtime_error {
    using runtime_error::runtime_error;
};

// A job on this host, or one `qrsh -inherit` of it.
class Task {
public:
    // Reads the file "config".
    Task();

    bool has(const std::string &key) const { return config_.contains(key); }
    const std::string &at(const std::string &key) const;
    uint64_t number(const std::string &key) const;

    // "12", or "12.3" in an array.
    std::string job() const;
    bool is_master() const { return !has("pe_task_id"); }
    std::string name() const;

    void set_variables(const std::vector<std::string> &variables) const;
    // With -binding the shepherd would pin the job to cores of execd's choice, which knows nothing
    // of the ledger. Execd reads the key again at the end, to free them.
    void hide_binding(bool hidden) const;
    // Appends to the job's error file, with its owner's rights.
    void tell_owner(const std::string &job_name, const std::string &text) const;

private:
    std::string text_;
    std::map<std::string, std::string> config_;
};

// As the directory's owner, since it may be on NFS, where root has no rights.
void write_spool_file(const std::string &name, const std::string &text);

// What the shepherd has written down of the job alone; nothing before its end.
std::optional<uint64_t> usage_of_job(const char *key);

// Tells execd why the job has not run, and returns the status to exit with.
int refuse(const std::exception &cause);

} // namespace gridengine
