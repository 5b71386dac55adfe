#include "pipeline/io/partial_output.h"

#include <unistd.h>

#include <random>

#include "pipeline/core/error.h"
#include "pipeline/io/file.h"

namespace halfturn {

namespace fs = std::filesystem;

PartialOutput::PartialOutput(fs::path const& path, double bytes)
    : path_(fmt::format("{}.{:08x}.partial", path.string(), std::random_device()())) {
  fs::path const folder = path.has_parent_path() ? path.parent_path() : ".";
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail(ErrorCode::kIo, "cannot create {}: {}", folder.string(), error.message());
  fs::space_info const space = fs::space(folder, error);
  auto const available = static_cast<double>(space.available);
  if (!error && space.capacity > 0 && available < bytes) {
    fail(ErrorCode::kResourceExhausted, "the output needs {}, but {} has only {} free",
         format_bytes(bytes), folder.string(), format_bytes(available));
  }
}

PartialOutput::~PartialOutput() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

void sync_output(fs::path const& path) {
  std::error_code not_a_folder;
  for (auto const& entry : fs::recursive_directory_iterator(path, not_a_folder)) {
    File::open(entry.path()).sync();
  }
  File::open(path).sync();
}

void sync_names(fs::path const& folder) {
  std::string const name = folder.empty() ? "." : folder;
  // A drop box can be written, but not opened.
  if (access(name.c_str(), R_OK) == 0) File::open(name).sync();
}

void move_output(fs::path const& from, fs::path const& to) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error) fail(ErrorCode::kIo, "cannot name the output {}: {}", to.string(), error.message());
}

void rename_output(fs::path const& from, fs::path const& to) {
  sync_output(from);
  move_output(from, to);
  sync_names(to.parent_path());
}

void replace_folder(fs::path const& from, fs::path const& to) {
  sync_output(from);
  PartialOutput const old(to, 0);
  std::error_code absent;
  fs::rename(to, old.path(), absent);
  try {
    move_output(from, to);
  } catch (Error const&) {
    fs::rename(old.path(), to, absent);
    throw;
  }
  sync_names(to.parent_path());
}

}  // namespace halfturn
