#include "server/address.h"

#include <netdb.h>

#include <array>
#include <memory>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"

namespace halfturn::server {
namespace {

/// Empty where the host has no address of that family.
std::string look_up(std::string const& host, int family) {
  addrinfo const hints{.ai_family = family, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(host.c_str(), nullptr, &hints, &found) != 0) return {};
  std::unique_ptr<addrinfo, void (*)(addrinfo*)> const owner(found, freeaddrinfo);
  std::array<char, NI_MAXHOST> ip{};
  getnameinfo(found->ai_addr, found->ai_addrlen, ip.data(), ip.size(), nullptr, 0, NI_NUMERICHOST);
  return ip.data();
}

}  // namespace

std::string Address::text() const {
  if (ip.find(':') == std::string::npos) return fmt::format("{}:{}", ip, port);
  return fmt::format("[{}]:{}", ip, port);
}

bool Address::is_loopback() const { return ip.starts_with("127.") || ip == "::1"; }

Address parse_address(std::string_view label, std::string_view text) {
  auto const colon = text.rfind(':');
  auto const port = colon == std::string_view::npos ? text : text.substr(colon + 1);
  auto host = text.substr(0, colon == std::string_view::npos ? 0 : colon);
  if (host.starts_with('[') && host.ends_with(']')) host = host.substr(1, host.size() - 2);

  Address address;
  address.port = parse_number<int>(port).value_or(-1);
  if (address.port < 0 || address.port > 65535 || host.find('/') != std::string_view::npos) {
    fail(ErrorCode::kInvalidArgument, "{} must be HOST:PORT, with a port up to 65535, not '{}'",
         label, text);
  }
  if (host.empty()) return address;
  address.ip = look_up(std::string(host), AF_INET);
  if (address.ip.empty()) address.ip = look_up(std::string(host), AF_INET6);
  if (address.ip.empty()) fail(ErrorCode::kInvalidArgument, "{}: unknown host '{}'", label, host);
  return address;
}

}  // namespace halfturn::server
