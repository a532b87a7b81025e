#include "group/accounting.hpp"

#include "api/handles.hpp"
#include "group/gpus.hpp"
#include "group/verdict.hpp"

using namespace cgp;
using namespace cgp::api;

int cgp_stats_new(cgp_stats **stats, cgp_error **error) {
    return produce(stats, error, [] { return Stats(); });
}

void cgp_stats_free(cgp_stats *stats) {
    delete stats;
}

int cgp_stats_get(const cgp_stats *stats, uint32_t key, uint64_t *value) {
    if (stats == nullptr || value == nullptr)
        return CGP_E_INVALID;
    const auto found = stats->stats.get(key);
    if (!found)
        return CGP_E_ABSENT;
    *value = *found;
    return CGP_OK;
}

uint32_t cgp_stats_quality(const cgp_stats *stats, uint32_t key) {
    return stats != nullptr ? stats->stats.quality(key) : uint32_t{CGP_QUALITY_ABSENT};
}

int cgp_group_sample(cgp_group *group, uint32_t what, cgp_stats *stats, cgp_error **error) {
    // What a newer header can ask for is simply absent.
    return guard(error,
                 [&] { need(stats, "the statistics").stats = sample(group_at(group), what); });
}

int cgp_group_some_stats(cgp_group *group, const uint32_t *keys, size_t count, cgp_stats *stats,
                         cgp_error **error) {
    return guard(error, [&] {
        const Selection selection(std::span(count > 0 ? &need(keys, "the keys") : keys, count));
        need(stats, "the statistics").stats = sample(group_at(group), selection);
    });
}

int cgp_group_account_gpus(cgp_group *group, const char *const *granted, cgp_error **error) {
    return guard(error, [&] { account_gpus(group_at(group), granted); });
}

int cgp_stats_gpu_get(const cgp_stats *stats, size_t index, uint32_t key, uint64_t *value) {
    if (stats == nullptr || value == nullptr)
        return CGP_E_INVALID;
    const auto &gpus = stats->stats.gpus;
    const auto found = index < gpus.size() ? gpus[index].stats.get(key) : std::nullopt;
    if (!found)
        return CGP_E_ABSENT;
    *value = *found;
    return CGP_OK;
}

const char *cgp_stats_gpu_label(const cgp_stats *stats, size_t index, uint32_t label) {
    if (stats == nullptr || index >= stats->stats.gpus.size())
        return nullptr;
    const GpuStats &gpu = stats->stats.gpus[index];
    return label == CGP_GPU_ID      ? gpu.id.c_str()
           : label == CGP_GPU_MODEL ? gpu.model.c_str()
           : label == CGP_GPU_MINOR ? gpu.minor.c_str()
                                    : "";
}

int cgp_group_verdict(cgp_group *group, cgp_verdict **verdict, cgp_error **error) {
    return produce(verdict, error, [&] { return verdict_of(group_at(group)); });
}

int cgp_group_verdict_from(cgp_group *group, const cgp_stats *stats, cgp_verdict **verdict,
                           cgp_error **error) {
    return produce(verdict, error, [&] {
        return verdict_of(group_at(group), need(stats, "the statistics").stats);
    });
}

void cgp_verdict_free(cgp_verdict *verdict) {
    delete verdict;
}

uint32_t cgp_verdict_code(const cgp_verdict *verdict) {
    return verdict != nullptr ? verdict->verdict.code : uint32_t{CGP_VERDICT_OK};
}

const char *cgp_verdict_name(const cgp_verdict *verdict) {
    return verdict != nullptr ? verdict_name(verdict->verdict.code) : "";
}

const char *cgp_verdict_sentence(const cgp_verdict *verdict) {
    return verdict != nullptr ? verdict->verdict.sentence.c_str() : "";
}

const char *cgp_verdict_group(const cgp_verdict *verdict) {
    return verdict != nullptr ? verdict->verdict.group.c_str() : "";
}

uint32_t cgp_verdict_certain(const cgp_verdict *verdict) {
    return verdict != nullptr && verdict->verdict.certain ? 1 : 0;
}
