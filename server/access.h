#pragma once

#include <filesystem>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/core/clock.h"
#include "server/security_options.h"

namespace halfturn::server {

/// Each may do what those before it may.
enum class Role { kNone, kRead, kControl };

struct Caller {
  Role role = Role::kNone;
  std::string token_name;  ///< Empty where it showed no valid token.
  std::string refusal;     ///< Why it may do no more, for users.
};

/// PEM text.
struct TlsFiles {
  std::string cert;
  std::string key;
  std::string client_ca;  ///< Empty: callers need no certificate.
};

/// The daemon's tokens and certificates. Thread-safe.
class Access {
 public:
  /// Throws `kInvalidArgument`, naming the file and the line.
  explicit Access(SecurityOptions options);

  std::optional<TlsFiles> const& tls() const { return tls_; }

  /// `authorization` is the header of that name, or empty. The token file is read again when it has
  /// changed; one that cannot be used then leaves the tokens as they were.
  Caller identify(std::string_view authorization);

  /// Logs at a bounded rate.
  void log_refusal(std::string_view what, std::string_view caller, std::string_view refusal);

 private:
  struct Token {
    Role role = Role::kNone;
    std::string name;
    std::string secret;
  };

  static std::vector<Token> parse_tokens(std::string const& text, std::string const& path);
  void reload();

  SecurityOptions options_;
  std::optional<TlsFiles> tls_;

  std::mutex mutex_;
  std::string text_;  ///< Of the token file, as last read.
  std::vector<Token> tokens_;
  Instant next_reload_;
  Instant next_log_;
};

}  // namespace halfturn::server
