#include "node/ledger.hpp"

#include "base/clock.hpp"
#include "model/names.hpp"
#include "node/ledger_format.hpp"
#include "node/ledger_groups.hpp"

#include <fmt/format.h>

#include <cerrno>

namespace cgp {
namespace {

using State = Holder::State;

Holder *find(Holders &holders, const std::string &name) {
    const auto found = holders.find(name);
    return found == holders.end() || found->second.state == State::released ? nullptr
                                                                            : &found->second;
}

Holder &existing(Holders &holders, const std::string &name) {
    if (Holder *holder = find(holders, name))
        return *holder;
    throw Error(CGP_E_GONE, fmt::format("{} holds nothing on this host", quote(name)),
                "check the name, or place it first");
}

Error still_stuck(const std::string &name) {
    return {
        CGP_E_BUSY,
        fmt::format("{} has ended but still has processes, and keeps what it holds", quote(name)),
        "destroy its group again once they can be killed"};
}

Holder &living(Holders &holders, const std::string &name) {
    Holder &holder = existing(holders, name);
    if (holder.state == State::stuck)
        throw still_stuck(name);
    return holder;
}

void end_holder(const Group *parent, Holders &holders, const std::string &name, bool stuck) {
    if (stuck || (parent != nullptr && is_populated(*parent, name))) {
        holders.at(name).state = State::stuck;
        holders.at(name).bound = parent != nullptr;
    } else if (parent != nullptr && parent->find_child(name)) {
        holders.at(name) = {.state = State::released, .bound = true};
    } else {
        holders.erase(name);
    }
}

} // namespace

Ledger::Ledger(const char *path, GroupPtr parent, uint32_t timeout_ms)
    : file_(path != nullptr ? std::make_unique<StateFile>(path, "cgplugin-ledger") : nullptr),
      parent_(std::move(parent)), timeout_ms_(timeout_or_default(timeout_ms)) {}

Holders Ledger::stored() const {
    if (!file_)
        return in_memory_;
    try {
        Holders holders;
        file_->read([&](const json::Value &record) {
            const std::string &name = record.at("name").string();
            check_component("the name", name);
            holders.emplace(name, holder_of(record));
        });
        return holders;
    } catch (const Error &error) {
        if (error.code() != CGP_E_INVALID)
            throw;
        if (parent_)
            return {};
        throw Error(CGP_E_INVALID, fmt::format("the ledger is damaged: {}", error.what()),
                    {.advice = "open it with its parent group to rebuild it, or remove it once "
                               "no job runs",
                     .path = file_->path()});
    }
}

Holders Ledger::load() const {
    Holders holders = stored();
    if (parent_)
        reconcile(*parent_, holders);
    return holders;
}

Holder Ledger::update(const std::string &name, const Change &change, bool dry_run) {
    check_component("the name", name);
    std::optional<Lock::Held> held;
    if (file_ && !dry_run)
        held.emplace(file_->lock(), Deadline(timeout_ms_));
    const Holders before = stored();
    Holders holders = before;
    if (parent_)
        reconcile(*parent_, holders);
    change(holders);
    Holder result = holders.contains(name) ? holders.at(name) : Holder();
    if (dry_run || holders == before)
        return result;

    if (!file_) {
        in_memory_ = std::move(holders);
        return result;
    }
    std::vector<std::string> records;
    for (const auto &[each, holder] : holders)
        records.push_back(record_of(each, holder));
    file_->replace(records);
    // A failure is harmless until the file is lost too, and bind has reported its cause.
    if (parent_ && result.bound)
        copy_to_group(*parent_, name, result);
    return result;
}

Holder Ledger::place(const std::string &name, const Request &request, const Site &site,
                     bool dry_run) {
    check_group_name(name);
    const auto change = [&](Holders &holders) {
        if (find(holders, name) != nullptr)
            throw Error(CGP_E_EXISTS, fmt::format("{} is placed already", quote(name)),
                        "destroy its group and release it first, or resize it");
        holders.erase(name);
        holders.emplace(name, Holder{.request = request,
                                     .placement = cgp::place(site, holders, name, request),
                                     .placed_usec = boot_clock_usec()});
    };
    return update(name, change, dry_run);
}

void Ledger::bind(const std::string &name) {
    update(name, [&](Holders &holders) {
        Holder &holder = existing(holders, name);
        if (!parent_ || !file_)
            return;
        // It has been adopted from its group, and its accelerators would pass for free.
        if (holder.placed_usec == 0)
            throw Error(CGP_E_GONE, fmt::format("the ledger has no placement of {}", quote(name)),
                        "destroy the group, and place the name before creating it again");
        holder.bound = true;
        const int failure = copy_to_group(*parent_, name, holder);
        // All else can be told from the group's limits.
        if (means_gone(failure) || (failure != 0 && !holder.placement.accelerators().empty()))
            throw os_error(failure,
                           fmt::format("cannot record the placement on the group {}", quote(name)));
    });
}

Holder Ledger::resize(const std::string &name, const Request &request, const Site &site,
                      bool dry_run) {
    const auto change = [&](Holders &holders) {
        Holder &holder = living(holders, name);
        if (holder.suspended())
            throw Error(CGP_E_BUSY, fmt::format("{} is suspended", quote(name)), "resume it first");
        holder.placement = cgp::place(site, holders, name, request);
        holder.request = request;
        holder.devices.clear();
    };
    return update(name, change, dry_run);
}

void Ledger::suspend(const std::string &name, bool lend_accelerators) {
    update(name, [&](Holders &holders) {
        Holder &holder = living(holders, name);
        // What it has lent may be another's by now.
        if (holder.state != State::lending)
            holder.state = lend_accelerators ? State::lending : State::suspended;
    });
}

Holder Ledger::resume(const std::string &name, const Site &site, bool dry_run) {
    const auto change = [&](Holders &holders) {
        Holder &holder = living(holders, name);
        if (holder.suspended())
            holder.placement = place_again(site, holders, name);
        holder.state = State::active;
    };
    return update(name, change, dry_run);
}

void Ledger::release(const std::string &name) {
    const Holder left = update(name, [&](Holders &holders) {
        if (find(holders, name) != nullptr)
            end_holder(parent(), holders, name, false);
    });
    if (left.state == State::stuck)
        throw still_stuck(name);
}

void Ledger::end(const std::string &name, uint64_t placed_usec, bool stuck) {
    update(name, [&](Holders &holders) {
        const Holder *holder = find(holders, name);
        if (holder != nullptr && holder->placed_usec == placed_usec)
            end_holder(parent(), holders, name, stuck);
    });
}

Holder Ledger::get(const std::string &name) const {
    Holders all = load();
    return existing(all, name);
}

Holders Ledger::holders() const {
    Holders all = load();
    std::erase_if(all, [](const auto &entry) { return entry.second.state == State::released; });
    return all;
}

} // namespace cgp
