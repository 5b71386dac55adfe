#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <utility>

namespace halfturn {

/// An open file that any number of threads may read or write at once. Failures throw `kIo`, or
/// `kNotFound`, with its name and the system's reason.
class File {
 public:
  static File open(std::string const& path);
  static File open_to_write(std::string const& path);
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

  /// Network file systems report a failed write only here.
  void close();

 private:
  int descriptor_;
  std::string path_;
};

/// The text for the current `errno`.
std::string system_reason();

}  // namespace halfturn
