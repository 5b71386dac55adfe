#include "pipeline/io/file.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "pipeline/core/error.h"

namespace halfturn {

std::string system_reason() { return std::generic_category().message(errno); }

File File::open(std::string const& path) {
  return {::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path};  // A pipe must not hang.
}

File File::open_to_write(std::string const& path) {
  return {::open(path.c_str(), O_RDWR | O_CLOEXEC), path};
}

File File::create(std::string const& path) {
  return {::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666), path};
}

File::File(int descriptor, std::string path) : descriptor_(descriptor), path_(std::move(path)) {
  if (descriptor_ >= 0) return;
  fail(errno == ENOENT ? ErrorCode::kNotFound : ErrorCode::kIo, "cannot open {}: {}", path_,
       system_reason());
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

void File::read(std::uint64_t offset, std::size_t bytes, void* to) const {
  for (std::size_t done = 0; done < bytes;) {
    ssize_t const count = pread(descriptor_, static_cast<char*>(to) + done, bytes - done,
                                static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count < 0) fail(ErrorCode::kIo, "cannot read {}: {}", path_, system_reason());
    if (count == 0) fail(ErrorCode::kIo, "cannot read {}: it is cut short", path_);
    done += count;
  }
}

void File::write(std::uint64_t offset, std::size_t bytes, void const* from) const {
  for (std::size_t done = 0; done < bytes;) {
    ssize_t const count = pwrite(descriptor_, static_cast<char const*>(from) + done, bytes - done,
                                 static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail(ErrorCode::kIo, "cannot write {}: {}", path_, system_reason());
    done += count;
  }
}

void File::start_sync(std::uint64_t offset, std::size_t bytes) const {
  sync_file_range(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(bytes),
                  SYNC_FILE_RANGE_WRITE);  // `sync` reports any failure.
}

void File::sync() const {
  // Some file systems cannot do it for folders.
  if (fsync(descriptor_) == 0 || errno == EINVAL || errno == ENOTSUP) return;
  fail(ErrorCode::kIo, "cannot write {}: {}", path_, system_reason());
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) {
    fail(ErrorCode::kIo, "cannot write {}: {}", path_, system_reason());
  }
}

}  // namespace halfturn
