#include "server/config_file.h"

#include <optional>

#include "pipeline/core/error.h"
#include "tests/fuzz/harness.h"
#include "tests/fuzz/saved_files.h"

namespace halfturn::fuzz {
namespace {

using Entries = std::vector<std::pair<std::string, std::vector<std::string>>>;

std::optional<Entries> entries_in(std::string_view text) {
  MemoryFile const file(text);
  std::vector<std::string> notes;
  try {
    Entries entries;
    for (server::ConfigEntry const& entry : server::read_config_file(file.path(), notes)) {
      entries.emplace_back(entry.key, entry.values);
    }
    return entries;
  } catch (Error const& error) {
    require(std::string_view(error.what()).starts_with(file.path()), "a refusal names the file");
    return std::nullopt;
  }
}

}  // namespace

std::vector<std::string> seeds() {
  return {
      "# Beamline\nsource = [\n  \"ipc://a\",\n  'ipc://b',\n]\nbinning = 2\ncircle_mask = true\n",
      "Beamline settings\n; Taken today\nfbp-filter = hann ; Smooth\nrotation_axis: 61.25;\n",
      "[general]\nverbose = False\n\n[file-reading]\nblocked-views = [[0,1.2],[3,3.14]]\n"};
}

bool check(std::string_view input) {
  std::optional<Entries> const entries = entries_in(input);
  if (is_plain_ascii(input)) {
    require(entries_in(saved_by_windows(input)) == entries,
            "line ends and a byte-order mark change nothing");
  }
  return entries.has_value();
}

}  // namespace halfturn::fuzz
