#include <fmt/format.h>

#include <algorithm>
#include <sstream>
#include <utility>

#include "clients/cli/command.h"

namespace halfturn::cli {
namespace {

constexpr std::size_t kWidth = 100;

/// `term`, then `text` wrapped in a column of its own.
std::string entry(std::string const& term, std::string const& text, std::size_t column) {
  std::string result;
  std::string line = "  " + term;
  auto const flush = [&] { result += std::exchange(line, "") + "\n"; };
  if (line.size() + 2 > column) flush();
  std::istringstream words(text);
  for (std::string word; words >> word;) {
    if (line.size() > column && line.size() + 1 + word.size() > kWidth) flush();
    line.resize(std::max(line.size() + 1, column), ' ');
    line += word;
  }
  flush();
  return result;
}

std::string spelling(Option const& option) {
  auto const value =
      option.choices.empty() ? option.value : fmt::format("{}", fmt::join(option.choices, "|"));
  bool const shows_value = option.name.starts_with('-') && !value.empty();
  return option.name + (shows_value ? " " + value : "") + (option.repeated ? "..." : "");
}

std::string usage(Command const& command, std::string const& path) {
  if (!command.subcommands.empty()) return path + " COMMAND [OPTIONS]";
  std::string line = path;
  for (auto const& option : command.options) {
    if (option.required) {
      line += " " + spelling(option);
    } else if (!option.name.starts_with('-')) {
      line += " [" + spelling(option) + "]";
    }
  }
  return line + " [OPTIONS]";
}

}  // namespace

std::string help_text(Command const& command, std::string const& path) {
  auto text = fmt::format("{}\n\nUsage: {}\n", command.summary, usage(command, path));
  if (!command.details.empty()) text += "\n" + command.details + "\n";
  if (!command.subcommands.empty()) text += "\nCommands:\n";
  for (auto const& child : command.subcommands) text += entry(child.name, child.summary, 14);

  std::vector<std::string> groups;
  for (auto const& option : command.options) {
    if (option.hidden || std::ranges::count(groups, option.group) > 0) continue;
    groups.push_back(option.group);
  }
  for (auto const& group : groups) {
    text += fmt::format("\n{}:\n", group.empty() ? "Options" : group);
    for (auto const& option : command.options) {
      if (option.hidden || option.group != group) continue;
      auto const fallback = option.fallback.empty() ? "" : " Default: " + option.fallback + ".";
      text += entry(spelling(option), option.help + fallback, 32);
    }
  }
  return text;
}

}  // namespace halfturn::cli
