#include "server/access.h"

#include <openssl/crypto.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "pipeline/core/error.h"
#include "pipeline/io/file.h"
#include "server/log.h"

namespace halfturn::server {
namespace {

using namespace std::chrono_literals;

constexpr std::size_t kShortestToken = 16;
constexpr std::size_t kLongestWord = 256;
constexpr std::size_t kMaxFileBytes = 1 << 20;

std::string read_text(std::filesystem::path const& path) {
  std::string text(kMaxFileBytes, '\0');
  std::ifstream file(path, std::ios::binary);
  if (file) file.read(text.data(), std::ssize(text));
  if (!file.eof()) {
    fail(ErrorCode::kInvalidArgument, "cannot read {}: {}", path.string(),
         file ? "it is too large" : system_reason());
  }
  text.resize(file.gcount());
  return text;
}

std::string read_pem(std::filesystem::path const& path) {
  std::string text = read_text(path);
  if (text.find("-----BEGIN ") == std::string::npos) {
    fail(ErrorCode::kInvalidArgument, "{} is not a PEM file", path.string());
  }
  return text;
}

bool is_word(std::string const& text, std::size_t shortest) {
  return text.size() >= shortest && text.size() <= kLongestWord &&
         std::ranges::all_of(text, [](char c) { return c > ' ' && c <= '~'; });
}

/// Takes as long wherever they differ.
bool same_secret(std::string_view a, std::string_view b) {
  return a.size() == b.size() && CRYPTO_memcmp(a.data(), b.data(), a.size()) == 0;
}

}  // namespace

Access::Access(SecurityOptions options) : options_(std::move(options)) {
  if (!options_.tls_cert.empty()) {
    tls_ = {read_pem(options_.tls_cert), read_pem(options_.tls_key),
            options_.tls_client_ca.empty() ? "" : read_pem(options_.tls_client_ca)};
  }
  if (options_.tokens.empty()) return;
  text_ = read_text(options_.tokens);
  tokens_ = parse_tokens(text_, options_.tokens);
  if (tokens_.empty()) {
    fail(ErrorCode::kInvalidArgument, "{} holds no token", options_.tokens.string());
  }
}

/// No message quotes a line, which may hold a secret.
std::vector<Access::Token> Access::parse_tokens(std::string const& text, std::string const& path) {
  std::vector<Token> tokens;
  std::istringstream lines(text.starts_with("\xEF\xBB\xBF") ? text.substr(3) : text);
  int number = 0;
  for (std::string line; std::getline(lines, line);) {
    ++number;
    std::istringstream words(line);
    std::string role;
    if (!(words >> role) || role.starts_with('#')) continue;
    Token token{role == "control" ? Role::kControl : Role::kRead};
    std::string rest;
    words >> token.name >> token.secret >> rest;
    if ((role != "read" && role != "control") || !is_word(token.name, 1) ||
        !is_word(token.secret, kShortestToken) || !rest.empty()) {
      fail(ErrorCode::kInvalidArgument,
           "{}:{}: write 'read NAME TOKEN' or 'control NAME TOKEN', with a token of {} to {} ASCII "
           "characters",
           path, number, kShortestToken, kLongestWord);
    }
    if (std::ranges::count(tokens, token.secret, &Token::secret) > 0) {
      fail(ErrorCode::kInvalidArgument, "{}:{}: an earlier line has the same token", path, number);
    }
    tokens.push_back(std::move(token));
  }
  return tokens;
}

void Access::reload() {
  Instant const now = Clock().now();
  if (now < next_reload_) return;
  next_reload_ = now + 1s;
  std::string text;
  try {
    text = read_text(options_.tokens);
    // An editor may just have emptied the file, on its way to writing it.
    if (text.empty() || text == text_) return;
    tokens_ = parse_tokens(text, options_.tokens);
    log(Severity::kInfo, fmt::format("there are now {} tokens", tokens_.size()));
  } catch (Error const& error) {
    if (text != text_) {
      log(Severity::kError, fmt::format("the earlier tokens stay in use: {}", error.what()));
    }
  }
  text_ = std::move(text);
}

Caller Access::identify(std::string_view authorization) {
  if (options_.tokens.empty()) return {Role::kControl};
  if (authorization.empty()) {
    return {options_.anonymous_read ? Role::kRead : Role::kNone, "",
            options_.anonymous_read ? "this needs a control token" : "this daemon needs a token"};
  }
  constexpr std::string_view kScheme = "Bearer ";
  bool const bearer = authorization.starts_with(kScheme) || authorization.starts_with("bearer ");
  std::string_view const secret = bearer ? authorization.substr(kScheme.size()) : "";

  std::scoped_lock const lock(mutex_);
  reload();
  for (Token const& token : tokens_) {
    if (!same_secret(token.secret, secret)) continue;
    return {
        token.role, token.name,
        fmt::format("the token '{}' may only read, and this needs a control token", token.name)};
  }
  return {Role::kNone, "", "this daemon does not know that token"};
}

void Access::log_refusal(std::string_view what, std::string_view caller, std::string_view refusal) {
  {
    std::scoped_lock const lock(mutex_);
    if (Clock().now() < next_log_) return;
    next_log_ = Clock().now() + 2s;
  }
  log(Severity::kWarning, fmt::format("refused {:.200} to {}: {}", what, caller, refusal));
}

}  // namespace halfturn::server
