// The one exception type, in the library and in the adapters. The C entry points turn it into a
// cgp_error. Its message says what failed, where, why, and what to do.
#pragma once

#include <cgplugin/cgplugin.h>

#include <stdexcept>
#include <string>
#include <string_view>

namespace cgp {

class Error : public std::runtime_error {
public:
    struct Detail {
        std::string advice;
        std::string path;
        std::string value;
        int number = 0;
    };

    Error(int code, std::string problem, Detail detail);
    Error(int code, std::string problem, std::string advice = "");
    // For a message that has the detail in it already.
    static Error verbatim(int code, std::string message, Detail detail);

    int code() const { return code_; }
    int number() const { return detail_.number; }
    const Detail &detail() const { return detail_; }
    bool gone() const { return code_ == CGP_E_GONE; }

    // The same failure, as explained by a caller that knows its cause.
    Error explained(int code, std::string advice) const;

private:
    int code_;
    std::string problem_;
    Detail detail_;
};

// "cannot `action` `path`: REASON; ADVICE".
Error file_error(int number, std::string_view action, std::string_view path);
// Bad input: "`what` "`value`" `why`; `advice`".
Error invalid(std::string_view what, std::string_view value, std::string_view why,
              std::string advice);
// In quotes, on one line and of bounded length, since it may be a user's text.
std::string quote(std::string_view text);

} // namespace cgp
