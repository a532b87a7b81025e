#include "hierarchy/plan.hpp"

#include "base/text.hpp"
#include "hierarchy/xattr.hpp"
#include "host/system.hpp"
#include "model/names.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <fcntl.h>

namespace cgp {
namespace {

constexpr size_t most_held_open = 8;

int put(const Plan::Write &write, std::string_view value) {
    if (write.xattr)
        return write_xattr(*write.dir, write.file, value);
    return write.opened ? write_control(write.opened, value)
                        : write.dir->try_write(write.file.c_str(), value);
}

std::string undo_of(const Plan::Write &write) {
    if (write.undo)
        return *write.undo;
    if (write.xattr)
        return read_xattr(*write.dir, write.file).value_or("");
    std::string text;
    if (!write.opened || read_record(write.opened.get(), text) != 0)
        text = write.dir->read(write.file.c_str());
    return text.substr(0, text.find('\n'));
}

} // namespace

std::string limit_text(uint64_t value, const char *unlimited) {
    return value == CGP_UNLIMITED ? unlimited : std::to_string(value);
}

std::string Plan::read_parent(const Dir &dir, const char *file) const {
    if (parents_files_ != nullptr)
        return parents_files_->read(join(parent_of(dir.path()), file));
    return dir.try_read(join("..", file).c_str()).value_or("");
}

std::optional<uint64_t> Plan::take(uint32_t key) {
    taken_.set(key);
    return limits_.get(key);
}

std::vector<Limits::Entry> Plan::take_entries(uint32_t key) {
    taken_.set(key);
    std::vector<Limits::Entry> entries;
    for (const Limits::Entry &entry : limits_.entries())
        if (entry.key == key)
            entries.push_back(entry);
    return entries;
}

void Plan::refuse_untaken(uint32_t controller) const {
    for (const Limits::Entry &entry : limits_.entries())
        if (!taken_.test(entry.key) && limit_row(entry.key).controller == controller &&
            entry.value != CGP_UNLIMITED)
            unsupported(entry.key, "this cgroup version has no such limit", "leave the limit out");
}

void Plan::add(Write write) {
    if (!fresh_ && !write.xattr) {
        Fd file = write.dir->try_open(write.file.c_str(), O_RDWR);
        if (!file && means_gone(errno))
            return missing(write);
        if (!file)
            throw write.dir->write_error(errno, write.file.c_str(), write.value);
        // On v1 there may be a write for each descendant.
        if (writes_.size() < most_held_open)
            write.opened = std::move(file);
    }
    writes_.push_back(std::move(write));
}

void Plan::add(uint32_t key, const DirPtr &dir, const char *file, const char *unlimited,
               const char *advice) {
    if (const auto value = take(key))
        add({key, dir, file, limit_text(*value, unlimited), advice});
}

void Plan::unsupported(uint32_t key, std::string_view why, std::string advice) const {
    if ((flags_ & CGP_APPLY_BEST_EFFORT) == 0)
        throw Error(CGP_E_UNSUPPORTED, fmt::format("cannot enforce {}: {}", limit_name(key), why),
                    std::move(advice));
}

void Plan::no_swap_limit(uint64_t value, std::string_view why, std::string advice) const {
    if (value != CGP_UNLIMITED && host_has_swap())
        unsupported(CGP_LIMIT_SWAP_MAX_BYTES, why, std::move(advice));
}

void Plan::no_swap_accounting(uint64_t value) const {
    no_swap_limit(value, "this kernel does not account swap",
                  "boot with swapaccount=1, or leave the swap limit out");
}

void Plan::missing(const Write &write) const {
    if (!write.dir->alive())
        throw os_error(ENOENT, "cannot limit a group", write.dir->path());
    if (write.key == CGP_LIMIT_SWAP_MAX_BYTES)
        return no_swap_accounting(parse_kernel_limit(write.value).value_or(0));
    unsupported(write.key, fmt::format("there is no {}", join(write.dir->path(), write.file)),
                "leave the limit out, or use a kernel that has it");
}

void Plan::perform(const Write &write, const std::function<bool()> &free_memory) const {
    const bool memory = limit_row(write.key).controller == CGP_CONTROLLER_MEMORY;
    int failure = put(write, write.value);
    if (failure == EBUSY && write.if_busy) {
        write.if_busy();
        failure = put(write, write.value);
    }
    while (failure == EBUSY && memory && free_memory())
        failure = put(write, write.value);
    if (failure == ENOENT)
        return missing(write);
    if (failure == EOPNOTSUPP)
        return unsupported(write.key, fmt::format("the kernel does not support {}", write.file),
                           "leave the limit out");
    if (failure == 0)
        return;
    const Error error = write.dir->write_error(failure, write.file.c_str(), write.value);
    // ENODEV is the answer to a disk that does not exist.
    const bool refused = failure == EINVAL || failure == ERANGE || failure == EBUSY ||
                         (failure == ENODEV && write.dir->alive());
    if (refused && write.advice != nullptr)
        throw error.explained(failure == EBUSY ? CGP_E_BUSY : CGP_E_INVALID, write.advice);
    throw Error(error);
}

void Plan::commit(const std::function<bool()> &free_memory) const {
    std::vector<std::string> undo;
    size_t done = 0;
    try {
        for (; done < writes_.size(); ++done) {
            // The last write is never undone.
            if (!fresh_ && done + 1 < writes_.size())
                undo.push_back(undo_of(writes_[done]));
            perform(writes_[done], free_memory);
        }
    } catch (...) {
        while (!fresh_ && done-- > 0)
            put(writes_[done], undo[done]);
        throw;
    }
}

} // namespace cgp
