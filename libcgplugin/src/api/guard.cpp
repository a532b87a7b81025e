#include "api/guard.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstdlib>
#include <memory>
#include <optional>

// Empty for the one error that needs no memory.
struct cgp_error {
    std::optional<cgp::Error> error;
};

namespace {

cgp_error *out_of_memory() {
    static cgp_error one;
    return &one;
}

const char *detail(const cgp_error *error, std::string cgp::Error::Detail::*cgroup) {
    return error != nullptr && error->error ? (error->error->detail().*cgroup).c_str() : "";
}

} // namespace

namespace cgp::api {

int report_current(cgp_error **error) noexcept {
    const auto store = [&](const Error &failure) {
        if (error != nullptr)
            *error = std::make_unique<cgp_error>(cgp_error{failure}).release();
        return failure.code();
    };
    try {
        try {
            throw;
        } catch (const Error &failure) {
            return store(failure);
        } catch (const std::bad_alloc &) {
            throw;
        } catch (const std::exception &failure) {
            return store(Error(CGP_E_SYSTEM, fmt::format("internal error: {}", failure.what()),
                               "report it as a bug in libcgplugin"));
        }
    } catch (...) {
        if (error != nullptr)
            *error = out_of_memory();
        return CGP_E_SYSTEM;
    }
}

void refuse_null(const char *what) {
    throw Error(CGP_E_INVALID, fmt::format("{} is NULL", what), "pass a valid pointer");
}

uint32_t known_bits(uint32_t bits, uint32_t last, const char *what) {
    if (bits >= last << 1)
        throw invalid(what, fmt::format("{:#x}", bits),
                      "hold a bit that this library does not know",
                      "check the constants, or upgrade libcgplugin");
    return bits;
}

void copy_options(const void *from, void *to, size_t size, size_t first_size) {
    constexpr uint32_t largest = 4096;
    uint32_t given = 0;
    std::memcpy(&given, from, sizeof given);
    if (given < first_size || given > largest)
        throw invalid("the options' size", std::to_string(given), "is not that of any release",
                      "set `size` to the struct's sizeof");
    const auto *bytes = static_cast<const unsigned char *>(from);
    if (given > size &&
        std::any_of(bytes + size, bytes + given, [](auto byte) { return byte != 0; }))
        throw Error(CGP_E_UNSUPPORTED, "the options use a field that this library does not know",
                    "upgrade libcgplugin, or leave the newer fields zero");
    std::memcpy(to, from, std::min<size_t>(given, size));
}

void *allocate(size_t size) {
    void *memory = std::calloc(1, size + 1);
    if (memory == nullptr)
        throw std::bad_alloc();
    return memory;
}

char *export_text(std::string_view text) {
    auto *copy = static_cast<char *>(allocate(text.size()));
    text.copy(copy, text.size());
    return copy;
}

void export_list(const std::vector<std::string> &texts, char ***array, size_t *count) {
    need(array, "the array to set");
    need(count, "the count to set");
    const size_t table = (texts.size() + 1) * sizeof(char *);
    size_t size = table;
    for (const std::string &text : texts)
        size += text.size() + 1;
    auto **pointers = static_cast<char **>(allocate(size));
    char *next = reinterpret_cast<char *>(pointers) + table;
    for (size_t i = 0; i < texts.size(); ++i) {
        pointers[i] = next;
        next += texts[i].copy(next, texts[i].size()) + 1;
    }
    *array = pointers;
    *count = texts.size();
}

} // namespace cgp::api

void cgp_free(void *memory) {
    std::free(memory);
}

int cgp_error_code(const cgp_error *error) {
    if (error == nullptr)
        return CGP_OK;
    return error->error ? error->error->code() : CGP_E_SYSTEM;
}

int cgp_error_errno(const cgp_error *error) {
    if (error == nullptr)
        return 0;
    return error->error ? error->error->number() : ENOMEM;
}

const char *cgp_error_message(const cgp_error *error) {
    if (error == nullptr)
        return "";
    return error->error ? error->error->what() : "out of memory; free some, then try again";
}

const char *cgp_error_path(const cgp_error *error) {
    return detail(error, &cgp::Error::Detail::path);
}

const char *cgp_error_value(const cgp_error *error) {
    return detail(error, &cgp::Error::Detail::value);
}

const char *cgp_error_advice(const cgp_error *error) {
    return detail(error, &cgp::Error::Detail::advice);
}

void cgp_error_free(cgp_error *error) {
    if (error != out_of_memory())
        delete error;
}
