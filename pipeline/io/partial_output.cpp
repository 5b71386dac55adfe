#include "pipeline/io/partial_output.h"

#include <random>

#include "pipeline/core/error.h"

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

void rename_output(fs::path const& from, fs::path const& to) {
  std::error_code error;
  fs::rename(from, to, error);
  if (error) fail(ErrorCode::kIo, "cannot name the output {}: {}", to.string(), error.message());
}

}  // namespace halfturn
