// The one exception type inside the library. The C entry points turn it into a cgp_error.
#pragma once

#include <cgplugin/cgplugin.h>

#include <exception>
#include <string>
#include <string_view>

namespace cgp {

class Error : public std::exception {
public:
    struct Detail {
        std::string advice;
        std::string path;
        std::string value;
        int number = 0;
    };

    Error(int code, std::string problem, Detail detail);
    Error(int code, std::string problem, std::string advice);

    const char *what() const noexcept override { return message_.c_str(); }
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
    std::string message_;
};

// The CGP_E_* for an errno. Async-signal-safe.
int category_of(int number) noexcept;
// A failed system call, with the category and the advice that its errno suggests.
Error os_error(int number, std::string problem, std::string path = {}, std::string value = {});
// Bad input: "`what` "`value`" `why`; `advice`".
Error invalid(std::string_view what, std::string_view value, std::string_view why,
              std::string advice);
// In quotes, on one line and of bounded length, since it may be a user's text.
std::string quote(std::string_view text);

} // namespace cgp
