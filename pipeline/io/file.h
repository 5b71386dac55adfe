#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <string>
#include <string_view>
#include <utility>

#include "pipeline/core/error.h"

namespace halfturn {

/// An open file that any number of threads may read or write at once. Failures throw `kIo`, or
/// `kNotFound`, with its name and the system's reason.
class File {
 public:
  static File open(std::string const& path);
  /// Messages call it `name`, where that is given.
  static File open_to_write(std::string const& path, std::string const& name = "");
  /// Replaces what the file held.
  static File create(std::string const& path);

  /// Takes over `descriptor`. A negative one is a failure, whose reason is in `errno`.
  File(int descriptor, std::string path);
  File(File&& other) noexcept
      : descriptor_(std::exchange(other.descriptor_, -1)), path_(std::move(other.path_)) {}
  File& operator=(File&&) = delete;
  ~File();

  void read(std::uint64_t offset, std::size_t bytes, void* to) const;
  void write(std::uint64_t offset, std::size_t bytes, void const* from) const;

  /// Starts writing these bytes to the disk, which leaves `sync` little to wait for.
  void start_sync(std::uint64_t offset, std::size_t bytes) const;
  /// Returns once the file, or a folder's list of names, would outlast a loss of power.
  void sync() const;

  /// The same for all that has been written to its file system. Many files are synced faster so.
  void sync_file_system() const;

  std::uint64_t size() const;
  /// What is added takes no room until it is written.
  void resize(std::uint64_t bytes) const;

  int descriptor() const { return descriptor_; }

  /// Network file systems report a failed write only here.
  void close();

 private:
  int descriptor_;
  std::string path_;
};

/// Throws `kIo` unless the file or folder at `path` can grow by `bytes`, with a mebibyte left over
/// in which to bring it to an orderly end. Messages call it `name`.
void require_room(std::filesystem::path const& path, std::uint64_t bytes, std::string const& name);

/// Throws `kIo` with the reason that `errno` gives. `action` is such as "read" or "write".
[[noreturn]] void fail_to(std::string_view action, std::string const& path);

}  // namespace halfturn
