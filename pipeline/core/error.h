#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

namespace halfturn {

/// Who can mend a failure. The server maps these to gRPC status codes.
enum class ErrorCode {
  kInvalidArgument,     ///< The request is wrong whatever the daemon's state.
  kFailedPrecondition,  ///< The request may work later: no data yet, no flats.
  kNotFound,
  kAlreadyExists,
  kResourceExhausted,  ///< Too little memory, or a limit reached. The message gives the sizes.
  kCancelled,
  kUnavailable,  ///< A backend, socket or server cannot be had.
  kIo,           ///< A file could not be read or written.
  kDevice,       ///< The GPU failed. Later work on it may fail too.
};

/// Rejected set-up, a refused request or a device fault. The message names the cause, for users.
/// Malformed frames are ordinary return values, not errors.
class __attribute__((visibility("default"))) Error : public std::runtime_error {
 public:
  Error(ErrorCode code, std::string const& message) : std::runtime_error(message), code_(code) {}

  ErrorCode code() const { return code_; }

 private:
  ErrorCode code_;
};

template <class... Args>
[[noreturn]] void fail(ErrorCode code, fmt::format_string<Args...> format, Args&&... args) {
  throw Error(code, fmt::format(format, std::forward<Args>(args)...));
}

/// Throws `kInvalidArgument` unless a condition on a request holds.
inline void require(bool holds, std::string_view message) {
  if (!holds) fail(ErrorCode::kInvalidArgument, "{}", message);
}

/// The text for the current `errno`.
std::string system_reason();

/// A size for messages, such as "1.50 GiB".
std::string format_bytes(double bytes);

}  // namespace halfturn
