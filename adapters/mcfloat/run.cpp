#include "mcfloat/run.hpp"

#include "common/text.hpp"
#include "mcfloat/ranges.hpp"

#include <fmt/format.h>

#include <ctime>
#include <set>
#include <stdexcept>

namespace mcfloat {
namespace {

// A missing node could be draining, so going on without it could pass the limits.
void check_all_known(const Config &config, const std::vector<Node> &nodes) {
    if (nodes.size() == config.candidates.size() ||
        (config.allow_missing_candidates && !nodes.empty()))
        return;
    std::set<std::string> missing(config.candidates.begin(), config.candidates.end());
    for (const Node &node : nodes)
        missing.erase(node.name);
    throw std::runtime_error(fmt::format(
        "the scheduler does not list the candidates {}: spell them as it does{}; if they exist, "
        "its answer was cut short",
        cgp::printable(compress_ranges({missing.begin(), missing.end()}), 200),
        nodes.empty() ? "" : ", remove them or set allow_missing_candidates"));
}

void log_survey(const Config &config, const Survey &found, Log &log) {
    const Counts &counts = found.plan.counts;
    const std::optional<Memory> &memory = found.state.memory;
    if (!memory)
        log.warning(fmt::format("No shrinking in this run: no state ({})", found.state.problem));
    else if (!is_fresh(config.policy, *memory, found.snapshot.time))
        log.warning(fmt::format("No shrinking in this run: the state is stale ({} s old, and "
                                "state_max_age_seconds is {})",
                                found.snapshot.time - memory->time,
                                config.policy.state_max_age_seconds));
    // Sites grep for these: keep their words, and keep the words out of other lines.
    log.info(fmt::format("Candidate nodes: {}. Total slots: {}", counts.candidates, counts.slots));
    log.info(fmt::format("Draining nodes: {}", counts.draining_nodes));
    log.info(fmt::format("Draining slots: {}", counts.draining_slots));
    log.info(fmt::format("Dedicated WN: {}", counts.dedicated));
    log.info(fmt::format("Nodes underpopulated: {}", counts.underpopulated));
    log.info(fmt::format("Nodes with too few jobs: {}", counts.too_few));
    log.info(fmt::format("Multicore jobs waiting: {}", found.snapshot.waiting_jobs));
    if (found.plan.stuck)
        log.warning("Multicore jobs wait, but no node can join the empty pool: " +
                    found.plan.growth);
    else
        log.info("Limit to growth: " + found.plan.growth);
}

Moves log_moves(const Survey &found, bool dry_run, Log &log) {
    Moves moves;
    for (const Move &move : found.plan.moves) {
        const Node &node = found.snapshot.candidates[move.node];
        const bool joins = move.to == Move::To::multicore;
        (joins ? moves.to_multicore : moves.to_single_core).push_back(node.name);
        const char *verb =
            joins ? (dry_run ? "Would add" : "Adding") : (dry_run ? "Would return" : "Returning");
        log.info(fmt::format("{} {} (empty slots: {}, running multicore jobs: {}): {}", verb,
                             node.name, node.free, node.multicore_jobs, move.reason));
    }
    return moves;
}

void apply_and_confirm(Driver &driver, const Moves &moves) {
    driver.apply(moves);
    std::set<std::string> joining(moves.to_multicore.begin(), moves.to_multicore.end());
    std::set<std::string> leaving(moves.to_single_core.begin(), moves.to_single_core.end());
    for (const Node &node : driver.read_nodes())
        if (!node.torn)
            (node.dedicated ? joining : leaving).erase(node.name);
    joining.merge(leaving);
    if (!joining.empty())
        throw std::runtime_error(fmt::format(
            "the scheduler took the commands, but {} did not move; check this user's rights, and "
            "that nothing else edits these nodes",
            cgp::printable(compress_ranges({joining.begin(), joining.end()}), 200)));
}

} // namespace

std::unique_ptr<Driver> make_driver(const Config &config, Log &log) {
    const Runner runner = [&config, &log](const Command &command) {
        log.debug("Running " + describe(command));
        return run_command(command, config.command_directory,
                           std::chrono::seconds(config.command_timeout_seconds));
    };
    return config.scheduler == Scheduler::slurm ? make_slurm_driver(config, runner)
                                                : make_pbs_driver(config, runner);
}

Survey survey(const Config &config, Driver &driver) {
    Survey found{load_state(config.state_file), driver.read_snapshot(), {}};
    found.snapshot.time = std::time(nullptr);
    check_all_known(config, found.snapshot.candidates);
    found.plan = decide(config.policy, found.snapshot, found.state.memory);
    return found;
}

int run(const Config &config, bool dry_run, Log &log) {
    const char *aftermath = "Nothing was changed";
    try {
        const cgp::Fd lock = dry_run ? cgp::Fd() : lock_state(config.state_file);
        if (!dry_run && !lock) {
            log.error(fmt::format("{}: another run holds {}.lock", aftermath, config.state_file));
            return exit_busy;
        }
        log.info("Starting script...");
        const std::unique_ptr<Driver> driver = make_driver(config, log);
        const Survey found = survey(config, *driver);
        log_survey(config, found, log);
        // Before any move: a pool whose state cannot be kept would grow and never shrink.
        if (!dry_run && !found.plan.moves.empty())
            save_state(config.state_file, found.plan.memory, found.state.last_run);
        const Moves moves = log_moves(found, dry_run, log);
        if (dry_run) {
            log.info("Dry run: nothing was changed");
            return 0;
        }
        if (!found.plan.moves.empty()) {
            aftermath = "Stopped partway, which the next run will mend";
            apply_and_confirm(*driver, moves);
        }
        save_state(config.state_file, found.plan.memory,
                   LastRun{std::time(nullptr), found.snapshot.waiting_jobs, found.plan.counts});
        return 0;
    } catch (const std::exception &error) {
        log.error(fmt::format("{}: {}", aftermath, error.what()));
        return exit_failed;
    }
}

} // namespace mcfloat
