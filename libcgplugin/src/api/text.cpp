#include "api/guard.hpp"
#include "model/controllers.hpp"
#include "model/limits.hpp"
#include "model/size.hpp"
#include "model/stats.hpp"

using namespace cgp;
using namespace cgp::api;

const char *cgp_version() {
    return CGP_VERSION;
}

int cgp_size_parse(const char *text, uint64_t *bytes, cgp_error **error) {
    return guard(error,
                 [&] { need(bytes, "the size to set") = parse_size(need_text(text, "the size")); });
}

int cgp_size_format(uint64_t bytes, char *buffer, size_t buffer_size) {
    return guard(nullptr, [&] {
        const std::string text = format_size(bytes);
        if (buffer == nullptr || text.size() >= buffer_size)
            throw Error(CGP_E_INVALID, "the buffer is too small", "pass 16 bytes");
        std::memcpy(buffer, text.c_str(), text.size() + 1);
    });
}

int cgp_ids_parse(const char *text, uint32_t **ids, size_t *count, cgp_error **error) {
    return guard(
        error, [&] { export_array(IdSet::parse(need_text(text, "the list")).ids(), ids, count); });
}

int cgp_ids_format(const uint32_t *ids, size_t count, char **text, cgp_error **error) {
    return guard(error, [&] {
        char *&out = need(text, "the text to set");
        if (count > 0)
            need(ids, "the array of ids");
        out = export_text(IdSet({ids, ids + count}).str());
    });
}

const char *cgp_controller_name(uint32_t controller) {
    return controller_name(controller);
}

const char *cgp_limit_name(uint32_t key) {
    return limit_name(key);
}

const char *cgp_stat_name(uint32_t key) {
    return stat_name(key);
}

const char *cgp_quality_name(uint32_t quality) {
    return quality_name(quality);
}
