#pragma once

#include <filesystem>

namespace halfturn {

/// A temporary name, ending in ".partial", for a file or folder that is being written. Whatever
/// still has that name when this is destroyed is removed.
class PartialOutput {
 public:
  /// Lies beside `path`. Creates the missing parents, and throws `kResourceExhausted` unless
  /// `bytes` are free there.
  PartialOutput(std::filesystem::path const& path, double bytes);
  PartialOutput(PartialOutput const&) = delete;
  PartialOutput& operator=(PartialOutput const&) = delete;
  ~PartialOutput();

  std::filesystem::path const& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

/// Replaces a file at `to`. Throws `kIo`.
void rename_output(std::filesystem::path const& from, std::filesystem::path const& to);

}  // namespace halfturn
