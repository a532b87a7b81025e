// A cgroup's directory. All I/O is relative to its descriptor, so that a name that is used again
// never reaches the new owner's files.
#pragma once

#include "base/fd.hpp"
#include "base/path.hpp"
#include "model/error.hpp"

#include <atomic>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

namespace cgp {

class Dir;
using DirPtr = std::shared_ptr<const Dir>;

// To an open control file. 0 or an errno.
int write_control(const Fd &file, std::string_view text);

class Dir {
public:
    Dir(Fd fd, std::string path) : fd_(std::move(fd)), path_(std::move(path)) {}
    // These two give nullptr if there is no such directory. `relative` may be "" or "..".
    static DirPtr open(const std::string &path);
    DirPtr find(const std::string &relative) const;
    // The same, but throws.
    DirPtr child(const std::string &relative) const;
    // The nearest ancestor that has this file; nullptr if the mount shows none.
    DirPtr nearest_with(const char *file) const;

    // The same directory, for a caller that looks again and again. What is read or found through it
    // stays open, up to `most` descriptors.
    DirPtr keeping(uint32_t most, bool v2) const;

    int fd() const { return fd_.get(); }
    const std::string &path() const { return path_; }
    uint64_t inode() const;
    // Nothing if there is no such file or child.
    std::optional<uint64_t> inode_of(const char *file) const;
    bool has(const char *file) const { return inode_of(file).has_value(); }
    bool writable(const char *file = ".") const;
    // False once the cgroup has been removed.
    bool alive() const { return has("cgroup.procs"); }

    // Empty, with errno set, on failure.
    Fd try_open(const char *file, int flags) const;
    Fd open_file(const char *file, int flags) const;
    // A file that the kernel prints in one piece; nothing if it, or the cgroup, is not there.
    std::optional<std::string> try_read(const char *file) const;
    std::string read(const char *file) const;
    // The same for a file of any length, such as cgroup.procs.
    std::optional<std::string> try_read_list(const char *file) const;
    std::optional<uint64_t> read_number(const char *file) const;
    std::optional<uint64_t> read_limit(const char *file) const;
    std::optional<uint64_t> read_field(const char *file, std::string_view key) const;
    // 0 or an errno.
    int try_write(const char *file, std::string_view text) const;
    void write(const char *file, std::string_view text) const;
    Error write_error(int number, const char *file, std::string_view text) const;

    // The new child, which all may read; nullptr if there is one already.
    DirPtr make(const std::string &name) const;
    // The child, new or not.
    DirPtr ensure_child(const std::string &name) const;
    // 0 or an errno.
    int try_remove(const std::string &relative) const;
    bool has_children() const;
    std::vector<std::string> children() const; // sorted
    // Visits this directory and all below it, parents first, with the path from here. It holds one
    // descriptor at a time, and passes over what is removed meanwhile.
    void walk(const std::function<void(const Dir &, const std::string &)> &visit) const;
    // The same, but it stops at the first that is accepted, and returns its path.
    std::optional<std::string>
    walk_until(const std::function<bool(const Dir &, const std::string &)> &accept) const;

private:
    struct Kept;
    DirPtr find_kept(const std::string &relative, std::string path) const;
    std::optional<std::string> read_with(const char *file, int (*reader)(int, std::string &)) const;

    Fd fd_;
    std::string path_;
    std::shared_ptr<Kept> kept_;
    mutable std::atomic<uint64_t> inode_ = 0; // until it is asked for
};

} // namespace cgp
