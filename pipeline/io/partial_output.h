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

// Each throws `kIo`.

/// Puts a file, or a folder with all that is in it, on the disk.
void sync_output(std::filesystem::path const& path);

/// The same for only the names in a folder.
void sync_names(std::filesystem::path const& folder);

/// Replaces a file at `to`, and waits for no disk.
void move_output(std::filesystem::path const& from, std::filesystem::path const& to);

/// The same, so that after a loss of power `to` is either what it was or the whole of `from`.
void rename_output(std::filesystem::path const& from, std::filesystem::path const& to);

/// The same where `to` may be a folder that is not empty.
void replace_folder(std::filesystem::path const& from, std::filesystem::path const& to);

}  // namespace halfturn
