#include "clients/cli/security.h"

#include <fstream>

#include "clients/cli/commands.h"
#include "pipeline/core/error.h"
#include "server/process.h"

namespace halfturn::cli {
namespace {

Option file_option(std::string name, std::string help) {
  return {.name = std::move(name), .value = "FILE", .help = std::move(help), .group = "Security"};
}

void require_with(Arguments const& arguments, std::string_view flag, std::string_view needed) {
  if (!arguments.has(flag) || arguments.has(needed)) return;
  fail(ErrorCode::kInvalidArgument, "{} needs {} as well", arguments.label(flag), needed);
}

/// The flag, else the variable, else nothing.
std::string given(Arguments const& arguments, std::string_view flag, char const* variable) {
  return arguments.has(flag) ? arguments.text(flag) : server::environment_variable(variable);
}

std::string read_token(Arguments const& arguments) {
  std::string inherited = server::environment_variable("HALFTURN_TOKEN");
  if (!arguments.has("--token-file") && !inherited.empty()) return inherited;
  std::string const path = given(arguments, "--token-file", "HALFTURN_TOKEN_FILE");
  if (path.empty()) return {};
  std::ifstream file(path);
  std::string token;
  std::string rest;
  file.width(4096);
  if (!(file >> token) || file >> rest) {
    fail(ErrorCode::kInvalidArgument, "cannot read a token from {}, which must hold that one word",
         path);
  }
  return token;
}

void keygen(Arguments const& arguments) {
  std::string const& stem = arguments.text("STEM");
  write_new_keys(stem);
  fmt::print(
      "Wrote {0}.key_secret, for --curve-key here, and {0}.key, for the peer's --curve-peer\n",
      stem);
}

}  // namespace

Options security_options() {
  return {
      file_option("--tokens",
                  "Callers need one of its tokens. Each line is 'read NAME TOKEN' or 'control "
                  "NAME TOKEN'. Changes to it apply at once."),
      {.name = "--anonymous-read",
       .help = "With --tokens: callers without one may read.",
       .group = "Security"},
      file_option("--tls-cert", "Serves gRPC and HTTP over TLS, with this PEM certificate."),
      file_option("--tls-key", "The certificate's PEM key."),
      file_option("--tls-client-ca",
                  "Mutual TLS: callers need a certificate that these PEM certificates vouch for.")};
}

server::SecurityOptions read_security(Arguments const& arguments) {
  require_with(arguments, "--anonymous-read", "--tokens");
  require_with(arguments, "--tls-cert", "--tls-key");
  require_with(arguments, "--tls-key", "--tls-cert");
  require_with(arguments, "--tls-client-ca", "--tls-cert");
  for (char const* flag : {"--tokens", "--tls-cert", "--tls-key", "--tls-client-ca"}) {
    if (arguments.has(flag) && arguments.text(flag).empty()) arguments.refuse(flag, "a file");
  }
  return {arguments.text_or_empty("--tokens"), arguments.has("--anonymous-read"),
          arguments.text_or_empty("--tls-cert"), arguments.text_or_empty("--tls-key"),
          arguments.text_or_empty("--tls-client-ca")};
}

Options credential_options() {
  return {file_option("--token-file",
                      "Holds the token. Default: HALFTURN_TOKEN in the environment, or the file "
                      "that HALFTURN_TOKEN_FILE names."),
          file_option("--tls-ca",
                      "Turns TLS on: the PEM certificates that vouch for the daemon, or 'system'. "
                      "Default: HALFTURN_TLS_CA."),
          file_option("--client-cert", "For mutual TLS. Default: HALFTURN_CLIENT_CERT."),
          file_option("--client-key", "Its key. Default: HALFTURN_CLIENT_KEY.")};
}

client::Credentials read_credentials(Arguments const& arguments) {
  return {read_token(arguments), given(arguments, "--tls-ca", "HALFTURN_TLS_CA"),
          given(arguments, "--client-cert", "HALFTURN_CLIENT_CERT"),
          given(arguments, "--client-key", "HALFTURN_CLIENT_KEY")};
}

Options curve_options() {
  Option peers = file_option("--curve-peer",
                             "The public key of the other end. The end that binds takes several.");
  peers.repeated = true;
  return {
      file_option("--curve-key",
                  "Encrypts the frames with CURVE: this end's secret key, from 'halfturn keygen'."),
      peers};
}

CurveKeys read_curve(Arguments const& arguments) {
  require_with(arguments, "--curve-key", "--curve-peer");
  require_with(arguments, "--curve-peer", "--curve-key");
  if (!arguments.has("--curve-key")) return {};
  CurveKeys keys{read_secret_key(arguments.text("--curve-key"))};
  for (std::string const& path : arguments.texts("--curve-peer")) {
    keys.peer_keys.push_back(read_public_key(path));
  }
  return keys;
}

Command keygen_command() {
  return {.name = "keygen",
          .summary = "Make a pair of CURVE keys, for one end of a stream of frames.",
          .details = "Example: halfturn keygen detector",
          .options = {{.name = "STEM",
                       .help = "Writes STEM.key and STEM.key_secret.",
                       .required = true}},
          .run = keygen};
}

}  // namespace halfturn::cli
