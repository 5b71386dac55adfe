#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "pipeline/core/error.h"

namespace halfturn::testing {

/// A new folder, which is removed with all that is in it.
class TemporaryFolder {
 public:
  explicit TemporaryFolder(
      std::filesystem::path const& parent = std::filesystem::temp_directory_path()) {
    std::string name = parent / "halfturn-XXXXXX";
    if (mkdtemp(name.data()) == nullptr) {
      fail(ErrorCode::kIo, "cannot create a folder in {}", parent.string());
    }
    path_ = name;
  }
  TemporaryFolder(TemporaryFolder const&) = delete;
  TemporaryFolder& operator=(TemporaryFolder const&) = delete;

  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  std::filesystem::path const& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace halfturn::testing
