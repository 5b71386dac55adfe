#include "pipeline/io/file.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

namespace halfturn {

void fail_to(std::string_view action, std::string const& path) {
  fail(ErrorCode::kIo, "cannot {} {}: {}", action, path, system_reason());
}

File File::open(std::string const& path) {
  return {::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK), path};  // A pipe must not hang.
}

File File::open_to_write(std::string const& path, std::string const& name) {
  return {::open(path.c_str(), O_RDWR | O_CLOEXEC), name.empty() ? path : name};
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
    if (count < 0) fail_to("read", path_);
    if (count == 0) fail(ErrorCode::kIo, "cannot read {}: it is cut short", path_);
    done += count;
  }
}

void File::write(std::uint64_t offset, std::size_t bytes, void const* from) const {
  for (std::size_t done = 0; done < bytes;) {
    ssize_t const count = pwrite(descriptor_, static_cast<char const*>(from) + done, bytes - done,
                                 static_cast<off_t>(offset + done));
    if (count < 0 && errno == EINTR) continue;
    if (count <= 0) fail_to("write", path_);
    done += count;
  }
}

void File::start_sync(std::uint64_t offset, std::size_t bytes) const {
  sync_file_range(descriptor_, static_cast<off_t>(offset), static_cast<off_t>(bytes),
                  SYNC_FILE_RANGE_WRITE);  // `sync` reports any failure.
}

void File::sync() const {
  // Some file systems cannot do it for folders.
  if (fsync(descriptor_) != 0 && errno != EINVAL && errno != ENOTSUP) fail_to("write", path_);
}

void File::sync_file_system() const {
  if (syncfs(descriptor_) != 0) fail_to("write", path_);
}

std::uint64_t File::size() const {
  struct stat status{};
  if (fstat(descriptor_, &status) == 0) return status.st_size;
  fail_to("read", path_);
}

void File::resize(std::uint64_t bytes) const {
  if (ftruncate(descriptor_, static_cast<off_t>(bytes)) != 0) fail_to("write", path_);
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0) fail_to("write", path_);
}

void require_room(std::filesystem::path const& path, std::uint64_t bytes, std::string const& name) {
  constexpr std::uint64_t kReserveBytes = std::uint64_t{1} << 20;
  std::error_code error;
  auto const space =
      std::filesystem::space(path.has_parent_path() ? path.parent_path() : ".", error);
  if (!error && space.capacity > 0 && space.available < bytes + kReserveBytes) {
    fail(ErrorCode::kIo, "cannot write {}: the disk is full, with {} left", name,
         format_bytes(static_cast<double>(space.available)));
  }
  rlimit limit{};
  if (getrlimit(RLIMIT_FSIZE, &limit) != 0 || limit.rlim_cur == RLIM_INFINITY) return;
  if (std::filesystem::is_directory(path, error)) return;
  std::uintmax_t const size = std::filesystem::file_size(path, error);
  if ((error ? 0 : size) + bytes + kReserveBytes / 4 > limit.rlim_cur) {
    fail(ErrorCode::kIo, "cannot write {}: files are limited to {}", name,
         format_bytes(static_cast<double>(limit.rlim_cur)));
  }
}

}  // namespace halfturn
