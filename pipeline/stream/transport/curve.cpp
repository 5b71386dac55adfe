#include "pipeline/stream/transport/curve.h"

#include <fcntl.h>
#include <unistd.h>
#include <zmq.h>

#include <array>
#include <cstdint>
#include <fstream>

#include "pipeline/core/error.h"

namespace halfturn {
namespace {

/// Finds `FIELD = "KEY"`.
std::string read_key(std::filesystem::path const& path, std::string const& field) {
  std::ifstream file(path);
  if (!file) {
    fail(ErrorCode::kInvalidArgument, "cannot read {}: {}", path.string(), system_reason());
  }
  std::array<char, 1024> buffer{};
  for (int lines = 0; lines < 1000 && file.getline(buffer.data(), buffer.size()); ++lines) {
    std::string const line = buffer.data();
    auto const quote = line.find('"');
    if (quote == std::string::npos || line.find(field) != line.find_first_not_of(" \t")) continue;
    std::string key = line.substr(quote + 1, line.find('"', quote + 1) - quote - 1);
    std::array<std::uint8_t, 32> bytes{};
    if (key.size() == kKeyCharacters && zmq_z85_decode(bytes.data(), key.c_str()) != nullptr) {
      return key;
    }
  }
  fail(ErrorCode::kInvalidArgument, "{} holds no {}: 'halfturn keygen' makes such files",
       path.string(), field);
}

void write_new_file(std::string const& path, std::string const& text, mode_t mode) {
  int const descriptor = ::open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, mode);
  bool const written =
      descriptor >= 0 && ::write(descriptor, text.data(), text.size()) == std::ssize(text);
  if ((descriptor >= 0 && ::close(descriptor) != 0) || !written) {
    fail(ErrorCode::kIo, "cannot write {}: {}", path, system_reason());
  }
}

}  // namespace

std::string read_secret_key(std::filesystem::path const& path) {
  return read_key(path, "secret-key");
}

std::string read_public_key(std::filesystem::path const& path) {
  return read_key(path, "public-key");
}

void write_new_keys(std::string const& stem) {
  for (std::string const& path : {stem + ".key", stem + ".key_secret"}) {
    if (std::filesystem::exists(path)) {
      fail(ErrorCode::kAlreadyExists, "{} exists already, and is never overwritten", path);
    }
  }
  std::array<char, kKeyCharacters + 1> public_key{};
  std::array<char, kKeyCharacters + 1> secret_key{};
  if (zmq_curve_keypair(public_key.data(), secret_key.data()) != 0) {
    fail(ErrorCode::kUnavailable, "this ZeroMQ library was built without CURVE");
  }
  auto const shared = fmt::format("metadata\ncurve\n    public-key = \"{}\"\n", public_key.data());
  write_new_file(stem + ".key_secret",
                 fmt::format("{}    secret-key = \"{}\"\n", shared, secret_key.data()), 0600);
  write_new_file(stem + ".key", shared, 0644);
}

}  // namespace halfturn
