// The TCP connection that a login came by.
#pragma once

#include "common/schedulers/scheduler.hpp"

namespace adapter::pam {

// From sshd's SSH_CONNECTION: "CLIENT PORT SERVER PORT".
std::optional<Connection> read_connection(std::string_view text);

// The inode of the client's socket, if the client is on this host.
std::optional<std::string> client_socket(const Connection &connection);

} // namespace adapter::pam
