#pragma once

#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <string_view>
#include <vector>

namespace halfturn::cli {

/// The values of a command's options, by the options' names ("--output", "FILE"). A value that is
/// missing or does not convert throws `kInvalidArgument`, naming the flag or the line of the file.
class Arguments {
 public:
  struct Value {
    std::vector<std::string> words;
    std::string label;  ///< How messages name it: "--binning", or "a.toml:3: binning".
    bool given = true;  ///< False for an option's fallback.
  };

  void add(std::string const& name, Value value) { values_[name] = std::move(value); }

  /// True where the user gave the option, as a flag or in the configuration file.
  bool has(std::string_view name) const;
  std::string label(std::string_view name) const;

  std::string const& text(std::string_view name) const;
  /// Empty where the option was not given.
  std::string text_or_empty(std::string_view name) const { return has(name) ? text(name) : ""; }
  /// Every value of a repeated option, or none.
  std::vector<std::string> texts(std::string_view name) const;

  /// Finite, and within the inclusive bounds.
  double number(std::string_view name, double least = std::numeric_limits<double>::lowest(),
                double most = std::numeric_limits<double>::max()) const;
  int integer(std::string_view name, int least = std::numeric_limits<int>::min(),
              int most = std::numeric_limits<int>::max()) const;
  /// For the numbers and counts of frames, half-turns and events, which may not fit an `int`.
  std::int64_t large_integer(std::string_view name, std::int64_t least = 0,
                             std::int64_t most = std::numeric_limits<std::int64_t>::max()) const;

  /// Exactly `count` finite numbers, separated by commas or given as several values.
  std::vector<double> numbers(std::string_view name, std::size_t count) const;
  std::vector<int> integers(std::string_view name, std::size_t count) const;

  /// A size such as "1.5G", "512MiB" or "4096". Units are powers of 1024.
  std::size_t bytes(std::string_view name) const;

  /// Throws "LABEL must be EXPECTED, not 'VALUE'".
  [[noreturn]] void refuse(std::string_view name, std::string_view expected) const;

 private:
  Value const& at(std::string_view name) const;

  std::map<std::string, Value, std::less<>> values_;
};

}  // namespace halfturn::cli
