#pragma once

#include <span>
#include <string_view>

namespace halfturn::server {

struct ViewerFile {
  std::string_view path;  ///< Such as "/index.html".
  std::string_view content;
};

// scripts/viewer writes the definitions, from the built clients/web.

std::span<ViewerFile const> viewer_files();

/// Why there are no files. Empty where there are.
std::string_view viewer_absence();

}  // namespace halfturn::server
