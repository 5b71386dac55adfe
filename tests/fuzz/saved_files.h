#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <string>
#include <string_view>

#include "pipeline/io/file.h"

namespace halfturn::fuzz {

/// Gives bytes a path, for readers that take one.
class MemoryFile {
 public:
  explicit MemoryFile(std::string_view bytes)
      : descriptor_(memfd_create("input", MFD_CLOEXEC)), file_(descriptor_, "a file in memory") {
    file_.write(0, bytes.size(), bytes.data());
  }

  std::string path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

 private:
  int descriptor_;
  File file_;
};

/// Plain ASCII text as Windows would save it.
inline std::string saved_by_windows(std::string_view text) {
  std::string saved = "\xEF\xBB\xBF";
  for (char const c : text) saved += c == '\n' ? std::string("\r\n") : std::string(1, c);
  return saved;
}

inline bool is_plain_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](unsigned char c) { return c < 128 && c != '\r'; });
}

}  // namespace halfturn::fuzz
