#pragma once

#include <fmt/core.h>

#include <cstddef>
#include <memory>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/stream/frame/discard.h"

namespace halfturn {

// Limits on what a decoder takes, far above real use.
inline constexpr std::size_t kMaxHeaderBytes = std::size_t{1} << 20;
inline constexpr int kMaxHeaderDepth = 32;
inline constexpr int kMaxFrameEdge = 65536;
inline constexpr std::size_t kMaxFrameBytes = std::size_t{1} << 30;
/// Beyond this, a double no longer resolves a thousandth of a degree.
inline constexpr double kLargestAngleDeg = 1e12;

/// One part of a multipart message, borrowed, at any alignment.
using Part = std::span<std::byte const>;

inline std::string_view as_text(Part part) {
  return {reinterpret_cast<char const*>(part.data()), part.size()};
}

inline Part as_part(std::string_view text) { return std::as_bytes(std::span(text)); }

/// A part to be sent, which keeps its bytes alive.
struct OwnedPart {
  std::shared_ptr<std::byte const> data;
  std::size_t size = 0;

  static OwnedPart of(std::string bytes) {
    auto const owner = std::make_shared<std::string>(std::move(bytes));
    return {{owner, as_part(*owner).data()}, owner->size()};
  }

  Part bytes() const { return {data.get(), size}; }
};

using OwnedMessage = std::vector<OwnedPart>;

/// Why a message is no frame, start or end.
struct Rejection {
  DiscardReason reason = DiscardReason::kMalformed;
  std::string detail;  ///< Short, printable ASCII.
};

/// Unwinds a decoder to its caller in this folder, which makes it a `Rejection`.
class BadMessage : public std::runtime_error {
 public:
  BadMessage(DiscardReason reason, std::string const& detail)
      : std::runtime_error(detail), reason_(reason) {}

  Rejection rejection() const { return {reason_, what()}; }

 private:
  DiscardReason reason_;
};

template <class... Args>
[[noreturn]] void reject(DiscardReason reason, fmt::format_string<Args...> format, Args&&... args) {
  throw BadMessage(reason, fmt::format(format, std::forward<Args>(args)...));
}

/// The start of untrusted text, fit for a log line.
inline std::string excerpt(std::string_view text, std::size_t longest = 60) {
  std::string result(text.substr(0, longest));
  for (char& c : result) {
    if (c < ' ' || c > '~') c = '?';
  }
  return text.size() > longest ? result + "..." : result;
}

}  // namespace halfturn
