#include "gpu/registry.hpp"

#include "base/error.hpp"
#include "base/files.hpp"
#include "base/path.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

namespace cgp::gpu {
namespace {

constexpr std::string_view request_suffix = ".request";
constexpr std::string_view usage_suffix = ".usage";
constexpr Replacement one_writer{.durable = false, .locked = true};

struct Socket {
    explicit Socket(const std::string &directory)
        : path(join(directory, "socket")),
          fd(::socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)) {
        if (!fd)
            throw file_error(errno, "make", "a socket");
        path.copy(name.sun_path, sizeof name.sun_path - 1);
    }
    const sockaddr *address() const { return reinterpret_cast<const sockaddr *>(&name); }

    std::string path;
    Fd fd;
    sockaddr_un name{.sun_family = AF_UNIX};
};

} // namespace

Request Request::parse(std::string_view text) {
    const json::Value top = json::parse(text, "a request to count GPUs");
    Request found{.directory = top.at("directory").string(),
                  .inode = top.at("inode").unsigned_integer(),
                  .mount = {.v2 = top.at("v2").boolean(),
                            .controllers = static_cast<uint32_t>(
                                top.at("controllers").unsigned_integer(UINT32_MAX))},
                  .path = top.at("path").string()};
    for (const json::Value &grant : top.at("granted").items())
        found.granted.emplace(grant.at("name").string(), grant.at("usec").unsigned_integer());
    return found;
}

Registry::Registry(uid_t user)
    : directory_(user == 0 ? "/run/cgplugin-gpu" : fmt::format("/run/user/{}/cgplugin-gpu", user)),
      lock_("cgplugin-gpu", std::string(parent_of(directory_))) {}

bool Registry::exists() const {
    return ::access(directory_.c_str(), F_OK) == 0;
}

void Registry::create() const {
    if (::mkdir(directory_.c_str(), 0755) == 0 ? ::chmod(directory_.c_str(), 0755) != 0
                                               : errno != EEXIST)
        throw file_error(errno, "make", directory_);
}

void Registry::remove() const {
    for (const std::string &name : names_in(directory_))
        remove_file(join(directory_, name));
    ::rmdir(directory_.c_str());
}

std::string Registry::key_of(const Mount &mount, uint64_t inode) {
    return fmt::format("{}-{}", mount.controllers, inode);
}

std::string Registry::file(const std::string &key, std::string_view suffix) const {
    return fmt::format("{}/{}{}", directory_, key, suffix);
}

std::vector<std::string> Registry::keys() const {
    std::vector<std::string> found;
    for (const std::string &name : names_in(directory_))
        if (name.ends_with(request_suffix))
            found.push_back(name.substr(0, name.size() - request_suffix.size()));
    return found;
}

std::optional<Request> Registry::request(const std::string &key) const {
    const auto text = read_file(file(key, request_suffix));
    try {
        return text ? std::optional(Request::parse(*text)) : std::nullopt;
    } catch (const Error &) {
        return std::nullopt;
    }
}

Usage Registry::usage(const std::string &key) const {
    const auto text = read_file(file(key, usage_suffix));
    try {
        return text ? Usage::parse(*text) : Usage();
    } catch (const Error &) {
        return {};
    }
}

void Registry::store(const std::string &key, const Request &request) const {
    json::Writer out(json::Writer::Style::verbatim);
    out.begin_object()
        .member("directory", request.directory)
        .member("inode", request.inode)
        .member("v2", request.mount.v2)
        .member("controllers", request.mount.controllers)
        .member("path", request.path)
        .key("granted")
        .begin_array();
    for (const auto &[name, usec] : request.granted)
        out.begin_object().member("name", name).member("usec", usec).end();
    replace_file(file(key, request_suffix), out.end().end().str(), one_writer);
}

void Registry::store(const std::string &key, const Usage &usage) const {
    replace_file(file(key, usage_suffix), usage.str(), one_writer);
}

void Registry::forget(const std::string &key) const {
    remove_file(file(key, usage_suffix));
    remove_file(file(key, request_suffix));
}

Fd Registry::listen() const {
    Socket socket(directory_);
    remove_file(socket.path);
    if (::bind(socket.fd.get(), socket.address(), sizeof socket.name) != 0 ||
        ::chmod(socket.path.c_str(), 0600) != 0 || ::listen(socket.fd.get(), SOMAXCONN) != 0)
        throw file_error(errno, "listen on", socket.path);
    return std::move(socket.fd);
}

Fd Registry::connect() const {
    Socket socket(directory_);
    // EAGAIN: it runs, and is behind.
    if (::connect(socket.fd.get(), socket.address(), sizeof socket.name) == 0 || errno == EAGAIN)
        return std::move(socket.fd);
    return {};
}

} // namespace cgp::gpu
