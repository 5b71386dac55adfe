#include "server/config_file.h"

#include <toml++/toml.h>

#include <cerrno>
#include <fstream>
#include <map>
#include <system_error>

#include "pipeline/core/error.h"

namespace halfturn::server {
namespace {

constexpr std::size_t kMaxBytes = 1 << 20;

std::string read_text(std::filesystem::path const& path) {
  std::string text(kMaxBytes + 1, '\0');
  std::ifstream file(path, std::ios::binary);
  if (file) file.read(text.data(), std::ssize(text));
  if (!file.is_open() || file.bad()) {
    fail(ErrorCode::kInvalidArgument, "cannot read the configuration file {}: {}", path.string(),
         std::generic_category().message(errno));
  }
  text.resize(file.gcount());
  if (text.size() > kMaxBytes) {
    fail(ErrorCode::kInvalidArgument, "{} is over {}, so it is not a configuration file",
         path.string(), format_bytes(kMaxBytes));
  }
  if (text.starts_with("\xFF\xFE") || text.starts_with("\xFE\xFF")) {
    fail(ErrorCode::kInvalidArgument, "{} is UTF-16 text: save it as UTF-8", path.string());
  }
  return text;
}

std::string as_typed(toml::node const& node, ConfigEntry const& entry) {
  if (auto const* text = node.as_string()) return text->get();
  if (auto const* integer = node.as_integer()) return std::to_string(integer->get());
  if (auto const* number = node.as_floating_point()) return fmt::format("{}", number->get());
  if (auto const* flag = node.as_boolean()) return flag->get() ? "true" : "false";
  if (node.is_table()) {
    fail(ErrorCode::kInvalidArgument,
         "{}: '{}' is a section, but the file takes only 'key = value' lines", entry.place,
         entry.key);
  }
  fail(ErrorCode::kInvalidArgument, "{}: {} must be a number, true, false, or text in quotes",
       entry.place, entry.key);
}

toml::table parse(std::filesystem::path const& path) {
  try {
    return toml::parse(read_text(path));
  } catch (toml::parse_error const& error) {
    fail(ErrorCode::kInvalidArgument, "{}:{}: {} (the file is TOML: text goes in quotes)",
         path.string(), error.source().begin.line, error.description());
  }
}

}  // namespace

std::vector<ConfigEntry> read_config_file(std::filesystem::path const& path) {
  std::multimap<std::size_t, ConfigEntry> by_line;
  for (auto const& [key, node] : parse(path)) {
    auto const line = node.source().begin.line;
    ConfigEntry entry{.key = std::string(key.str()),
                      .place = fmt::format("{}:{}", path.string(), line)};
    if (auto const* array = node.as_array()) {
      for (auto const& element : *array) entry.values.push_back(as_typed(element, entry));
    } else {
      entry.values.push_back(as_typed(node, entry));
    }
    by_line.emplace(line, std::move(entry));
  }
  std::vector<ConfigEntry> entries;
  entries.reserve(by_line.size());
  for (auto& [line, entry] : by_line) entries.push_back(std::move(entry));
  return entries;
}

}  // namespace halfturn::server
