#include "backend/plan.hpp"

#include "model/names.hpp"
#include "model/text.hpp"
#include "sys/host.hpp"
#include "sys/notes.hpp"

#include <fmt/core.h>

#include <cerrno>

namespace cgp {
namespace {

int put(const Plan::Write &write, std::string_view value) {
    return write.note ? write_note(*write.dir, write.file, value)
                      : write.dir->try_write(write.file.c_str(), value);
}

std::string undo_of(const Plan::Write &write) {
    if (write.undo)
        return *write.undo;
    if (write.note)
        return read_note(*write.dir, write.file).value_or("");
    const std::string text = write.dir->read(write.file.c_str());
    return text.substr(0, text.find('\n'));
}

} // namespace

std::string limit_text(uint64_t value, const char *unlimited) {
    return value == CGP_UNLIMITED ? unlimited : std::to_string(value);
}

void Plan::add(Write write) {
    if (!fresh_ && !write.note && !write.dir->has(write.file.c_str()))
        missing(write);
    else
        writes_.push_back(std::move(write));
}

void Plan::add(const Limits &limits, uint32_t key, const DirPtr &dir, const char *file,
               const char *unlimited, const char *advice) {
    if (const auto value = limits.get(key))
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

void Plan::perform(const Write &write, const std::function<bool()> &make_room) const {
    const bool memory = controller_of_limit(write.key) == CGP_CONTROLLER_MEMORY;
    int failure = put(write, write.value);
    while (failure == EBUSY && memory && make_room())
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

void Plan::commit(const std::function<bool()> &make_room) const {
    std::vector<std::string> undo;
    size_t done = 0;
    try {
        for (; done < writes_.size(); ++done) {
            // The last write is never undone.
            if (!fresh_ && done + 1 < writes_.size())
                undo.push_back(undo_of(writes_[done]));
            perform(writes_[done], make_room);
        }
    } catch (...) {
        while (!fresh_ && done-- > 0)
            put(writes_[done], undo[done]);
        throw;
    }
}

} // namespace cgp
