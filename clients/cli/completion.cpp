#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "clients/cli/commands.h"

namespace halfturn::cli {
namespace {

/// A command, and the words that lead to it, such as "halfturn monitor add".
using Place = std::pair<std::string, Command const*>;

std::vector<Place> places_in(Command const& root) {
  std::vector<Place> places{{root.name, &root}};
  for (std::size_t i = 0; i < places.size(); ++i) {
    auto const [path, command] = places[i];
    for (auto const& child : command->subcommands) {
      places.emplace_back(path + " " + child.name, &child);
    }
  }
  return places;
}

bool takes_value(Option const& option) { return !option.value.empty() || !option.choices.empty(); }

/// Separated by spaces. Settings list theirs in the value's name, as "a|b".
std::string choices_of(Option const& option) {
  if (!option.choices.empty()) return fmt::format("{}", fmt::join(option.choices, " "));
  std::string words = option.value.find('|') == std::string::npos ? "" : option.value;
  std::ranges::replace(words, '|', ' ');
  return words;
}

/// The first sentence, without the characters that shells' quoting and zsh's lists treat specially.
std::string brief(std::string text) {
  text = text.substr(0, text.find(". "));
  std::erase_if(text, [](char c) { return c == '\'' || c == '\\' || c == '[' || c == ']'; });
  if (text.ends_with('.')) text.pop_back();
  return text;
}

/// The body of a function, for bash and zsh, that sets `offers` from `place` and `previous`. Where
/// it leaves that empty, files are offered.
std::string offers_by_place(std::vector<Place> const& places) {
  std::string text = "  case $place in\n";
  for (auto const& [path, command] : places) {
    std::string words;
    std::string flags;
    text += fmt::format("    '{}')\n      case $previous in\n", path);
    for (auto const& child : command->subcommands) words += child.name + " ";
    for (auto const& option : command->options) {
      if (!option.name.starts_with('-')) {
        words += choices_of(option);
        continue;
      }
      flags += option.name + " ";
      if (!takes_value(option)) continue;
      text += fmt::format("        {}) offers='{}' ;;\n", option.name, choices_of(option));
    }
    text += fmt::format(
        "        *) if [[ $current == -* ]]; then offers='{}--help'; else offers='{}'; fi ;;\n"
        "      esac ;;\n",
        flags, words);
  }
  return text + "  esac\n";
}

std::string path_pattern(std::vector<Place> const& places) {
  std::string pattern;
  for (auto const& [path, command] : places) {
    pattern += fmt::format("{}'{}'", pattern.empty() ? "" : "|", path);
  }
  return pattern;
}

std::string for_bash(std::vector<Place> const& places) {
  return fmt::format(R"(_halfturn() {{
  local place=halfturn current=$2 previous=$3 offers= word
  for word in "${{COMP_WORDS[@]:1:COMP_CWORD-1}}"; do
    case "$place $word" in {}) place+=" $word" ;; esac
  done
{}  mapfile -t COMPREPLY < <(compgen -W "$offers" -- "$current")
}}
complete -o default -F _halfturn halfturn
)",
                     path_pattern(places), offers_by_place(places));
}

std::string for_zsh(std::vector<Place> const& places) {
  return fmt::format(R"(_halfturn() {{
  local place=halfturn current=$PREFIX previous=${{words[CURRENT-1]}} offers= word
  for word in "${{(@)words[2,CURRENT-1]}}"; do
    case "$place $word" in {}) place+=" $word" ;; esac
  done
{}  if [[ -n $offers ]]; then compadd -- ${{=offers}}; else _files; fi
}}
compdef _halfturn halfturn
)",
                     path_pattern(places), offers_by_place(places));
}

std::string for_fish(std::vector<Place> const& places) {
  std::string paths = path_pattern(places);
  std::ranges::replace(paths, '|', ' ');
  std::string text = fmt::format(R"(function __halfturn_at
    set -l place halfturn
    for word in (commandline -opc)[2..]
        contains -- "$place $word" {}; and set place "$place $word"
    end
    test "$place" = "$argv"
end
)",
                                 paths);
  for (auto const& [path, command] : places) {
    std::string const start = fmt::format("complete -c halfturn -n '__halfturn_at {}'", path);
    for (auto const& child : command->subcommands) {
      text += fmt::format("{} -f -a {} -d '{}'\n", start, child.name, brief(child.summary));
    }
    for (auto const& option : command->options) {
      bool const flag = option.name.starts_with("--");
      std::string const choices = choices_of(option);
      if (!flag && choices.empty()) continue;
      text += start + (flag ? " -l " + option.name.substr(2) : "");
      if (flag && takes_value(option)) text += " -r";
      if (!choices.empty()) text += fmt::format(" -f -a '{}'", choices);
      text += fmt::format(" -d '{}'\n", brief(option.help));
    }
  }
  return text;
}

void run(Arguments const& arguments) {
  Command const root = root_command();
  std::string const& shell = arguments.text("SHELL");
  auto write = for_bash;
  if (shell == "zsh") write = for_zsh;
  if (shell == "fish") write = for_fish;
  fmt::print("{}", write(places_in(root)));
}

}  // namespace

Command completion_command() {
  return {.name = "completion",
          .summary = "Print the script that completes commands and flags in a shell.",
          .details = "Example: eval \"$(halfturn completion bash)\"",
          .options = {{.name = "SHELL",
                       .help = "bash, zsh or fish.",
                       .choices = {"bash", "zsh", "fish"},
                       .required = true}},
          .run = run};
}

}  // namespace halfturn::cli
