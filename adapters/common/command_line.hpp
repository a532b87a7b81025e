// What CLI11 2 spells in another way than the 1.8 of Enterprise Linux 8.
#pragma once

#include <CLI/CLI.hpp>

#include <iostream>
#include <string>

namespace adapter {

inline void add_version_flag(CLI::App &app, const std::string &text) {
    const auto print = [text] {
        std::cout << text << '\n';
        throw CLI::Success();
    };
    app.add_flag_callback("--version", print, "Display program version information and exit");
}

// An option that stores nothing and takes one word, once or each time that it is given.
inline CLI::Option *add_word_option(CLI::App &app, const char *name, bool repeats) {
    if (!repeats)
        return app.add_option_function<std::string>(name, [](const std::string &) {});
#if CLI11_VERSION_MAJOR >= 2
    return app.add_option(name)->multi_option_policy(CLI::MultiOptionPolicy::TakeAll);
#else
    return app.add_option(name);
#endif
}

// Lets an option take any number of words, or none.
inline void take_any_number(CLI::Option *option) {
#if CLI11_VERSION_MAJOR >= 2
    option->expected(0, -1);
#else
    option->type_size(-1);
#endif
}

} // namespace adapter
