// What every C entry point does: check its arguments, and let no exception out.
#pragma once

#include "model/error.hpp"

#include <algorithm>
#include <cstring>
#include <cxxabi.h>
#include <string>
#include <vector>

namespace cgp::api {

// Stores the exception being handled, and returns its category.
int report_current(cgp_error **error) noexcept;

template <class Work>
int guard(cgp_error **error, Work work) {
    try {
        work();
        return CGP_OK;
#ifdef __GLIBCXX__
    } catch (const abi::__forced_unwind &) {
        // A cancelled thread must go on unwinding, or the C library aborts the host.
        throw;
#endif
    } catch (...) {
        return report_current(error);
    }
}

[[noreturn]] void refuse_null(const char *what);

template <class T>
T &need(T *pointer, const char *what) {
    if (pointer == nullptr)
        refuse_null(what);
    return *pointer;
}

inline const char *need_text(const char *text, const char *what) {
    return &need(text, what);
}

// Refuses bits that this release does not know: to ignore one could be to enforce less.
uint32_t known_bits(uint32_t bits, uint32_t last, const char *what);

// `first_size` is the struct's size in the release that brought it.
void copy_options(const void *from, void *to, size_t size, size_t first_size);

template <class Options>
Options read_options(const Options *given, size_t first_size = sizeof(Options)) {
    Options options{};
    if (given != nullptr)
        copy_options(given, &options, sizeof options, first_size);
    return options;
}

// Copies for the caller, who passes them to cgp_free.
void *allocate(size_t size);
char *export_text(std::string_view text);
void export_list(const std::vector<std::string> &texts, char ***array, size_t *count);

template <class T>
void export_array(const std::vector<T> &items, T **array, size_t *count) {
    need(array, "the array to set");
    need(count, "the count to set");
    *array = static_cast<T *>(allocate(items.size() * sizeof(T)));
    std::copy(items.begin(), items.end(), *array);
    *count = items.size();
}

} // namespace cgp::api
