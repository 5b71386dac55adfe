#pragma once

#include <cstdint>
#include <nlohmann/json.hpp>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>

#include "pipeline/wire/codec.h"

// For the decoders in this folder alone: it is slow to compile.

namespace halfturn {

/// Unwinds a decoder to its `decode`, which returns it as a `Rejection`.
class BadMessage : public std::runtime_error {
 public:
  BadMessage(DiscardReason reason, std::string const& detail)
      : std::runtime_error(detail), reason_(reason) {}

  Rejection rejection() const { return {reason_, what()}; }

 private:
  DiscardReason reason_;
};

/// A JSON object in a message. A key whose value is null counts as absent. Whatever is not as asked
/// for throws `BadMessage`, naming the key and quoting its value.
class JsonHeader {
 public:
  /// Holds the part to the limits on size and depth.
  explicit JsonHeader(Part part);

  nlohmann::json const* find(char const* key) const;

  std::optional<std::string> text(char const* key) const;
  std::optional<double> number(char const* key) const;
  std::optional<std::int64_t> integer(char const* key) const;
  std::optional<std::uint64_t> count(char const* key) const;

  [[noreturn]] void refuse(DiscardReason reason, char const* key, std::string_view wanted) const;

 private:
  nlohmann::json json_;
};

/// A whole number from 0, which may be written with a decimal point.
std::optional<std::uint64_t> as_count(nlohmann::json const& value);

}  // namespace halfturn
