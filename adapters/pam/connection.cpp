#include "pam/connection.hpp"

#include "common/proc.hpp"
#include "common/text.hpp"

#include <arpa/inet.h>
#include <fmt/format.h>
#include <unistd.h>

#include <array>

namespace adapter::pam {
namespace {

// As /proc/net/tcp writes it: each 32 bits as the host reads them. Empty if it is no address.
std::string in_hexadecimal(const std::string &address, bool ipv6) {
    std::array<uint32_t, 4> words{};
    if (inet_pton(ipv6 ? AF_INET6 : AF_INET, address.c_str(), words.data()) != 1)
        return "";
    std::string text;
    for (size_t at = 0; at < (ipv6 ? words.size() : 1); ++at)
        text += fmt::format("{:08X}", words.at(at));
    return text;
}

// A link-local address ends in "%eth0".
std::string without_zone(const std::string &address) {
    return address.substr(0, address.find('%'));
}

} // namespace

std::optional<Connection> read_connection(std::string_view text) {
    const auto words = split(text, " ");
    if (words.size() != 4)
        return std::nullopt;
    const auto client_port = cgp::whole_number(words[1]);
    const auto server_port = cgp::whole_number(words[3]);
    if (!client_port || !server_port || *client_port > UINT16_MAX || *server_port > UINT16_MAX)
        return std::nullopt;
    Connection connection{words[0].find(':') != std::string::npos, without_zone(words[0]),
                          static_cast<uint16_t>(*client_port), without_zone(words[2]),
                          static_cast<uint16_t>(*server_port)};
    if (in_hexadecimal(connection.client_address, connection.ipv6).empty() ||
        in_hexadecimal(connection.server_address, connection.ipv6).empty())
        return std::nullopt;
    return connection;
}

std::optional<std::string> client_socket(const Connection &connection) {
    const std::string ends = fmt::format(
        " {}:{:04X} {}:{:04X} ", in_hexadecimal(connection.client_address, connection.ipv6),
        connection.client_port, in_hexadecimal(connection.server_address, connection.ipv6),
        connection.server_port);
    constexpr size_t inode_column = 9;
    for (const std::string &line :
         split(process_file(getpid(), connection.ipv6 ? "net/tcp6" : "net/tcp"), "\n"))
        if (line.find(ends) != std::string::npos)
            if (const auto fields = split(line, " "); fields.size() > inode_column)
                return fields[inode_column];
    return std::nullopt;
}

} // namespace adapter::pam
