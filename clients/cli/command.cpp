// The only file that includes CLI11, which compiles slowly.
#include "clients/cli/command.h"

#include <fmt/format.h>

#include <CLI/App.hpp>
#include <CLI/Config.hpp>
#include <CLI/Formatter.hpp>
#include <algorithm>
#include <set>

#include "pipeline/core/error.h"
#include "pipeline/core/suggest.h"
#include "server/config_file.h"

namespace halfturn::cli {
namespace {

bool is_flag(std::string_view name) { return name.starts_with('-'); }

bool is_switch(Option const& option) {
  return is_flag(option.name) && option.value.empty() && option.choices.empty();
}

Option const* find_option(Command const& command, std::string_view name) {
  auto const found = std::ranges::find(command.options, name, &Option::name);
  return found != command.options.end() ? &*found : nullptr;
}

std::string replaced(std::string text, char from, char to) {
  std::ranges::replace(text, from, to);
  return text;
}

[[noreturn]] void refuse_extras(Command const& command, std::string const& path,
                                std::vector<std::string> const& extras) {
  auto const flag = std::ranges::find_if(extras, is_flag);
  if (flag == extras.end()) {
    fail(ErrorCode::kInvalidArgument, "unexpected argument '{}'; see '{} --help'", extras.front(),
         path);
  }
  std::vector<std::string> flags;
  for (auto const& option : command.options) {
    if (is_flag(option.name)) flags.push_back(option.name);
  }
  auto const name = flag->substr(0, flag->find('='));
  auto const hint = suggest(name, flags);
  fail(ErrorCode::kInvalidArgument, "unknown flag '{}'{}", name,
       hint.empty() ? fmt::format("; see '{} --help'", path) : hint);
}

/// CLI11 would take the next flag for a missing value, and has only cryptic words for the rest.
void check_values(Command const& command, std::vector<std::string> const& words) {
  for (auto word = words.begin(); word != words.end() && *word != "--"; ++word) {
    auto const equals = word->find('=');
    auto const* option = is_flag(*word) ? find_option(command, word->substr(0, equals)) : nullptr;
    if (option == nullptr) continue;
    bool const attached = equals != std::string::npos;
    if (is_switch(*option)) {
      if (attached) fail(ErrorCode::kInvalidArgument, "{} takes no value", option->name);
    } else if (attached ? equals + 1 == word->size()
                        : word + 1 == words.end() || word[1].empty() || word[1].starts_with("--")) {
      fail(ErrorCode::kInvalidArgument, "{} needs a value", option->name);
    }
  }
}

Arguments parse_flags(Command const& command, std::string const& path,
                      std::vector<std::string> words) {
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  for (auto const& option : command.options) {
    if (is_switch(option)) {
      app.add_flag(option.name);
    } else if (option.repeated) {
      app.add_option(option.name)->expected(1, -1)->allow_extra_args()->take_all();
    } else if (is_flag(option.name)) {
      app.add_option(option.name)->take_last();
    } else {
      app.add_option(option.name);
    }
  }
  check_values(command, words);
  try {
    std::ranges::reverse(words);  // CLI11 takes them from the back.
    app.parse(words);
  } catch (CLI::ParseError const& error) {
    fail(ErrorCode::kInvalidArgument, "{}; see '{} --help'", error.what(), path);
  }
  auto extras = app.remaining();
  std::erase(extras, "--");

  Arguments arguments;
  for (auto const& option : command.options) {
    auto const& results = app.get_option(option.name)->results();
    if (results.empty()) continue;
    arguments.add(option.name,
                  {option.repeated ? results : std::vector{results.back()}, option.name});
  }
  if (!extras.empty()) refuse_extras(command, path, extras);
  return arguments;
}

/// One file serves every command that takes one, so a key is known if any of them has its flag.
std::vector<std::string> config_keys(Command const& root) {
  std::vector<std::string> keys;
  for (auto const& command : root.subcommands) {
    if (find_option(command, "--config") == nullptr) continue;
    for (auto const& option : command.options) {
      if (is_flag(option.name) && option.name != "--config") {
        keys.push_back(replaced(option.name.substr(2), '-', '_'));
      }
    }
  }
  return keys;
}

void add_config_file(Command const& root, Command const& command, Arguments& arguments) {
  auto const keys = config_keys(root);
  std::set<std::string> seen;
  std::vector<std::string> notes;
  auto const entries = server::read_config_file(arguments.text("--config"), notes);
  for (auto const& note : notes) fmt::print(stderr, "Note: {}\n", note);
  for (auto const& entry : entries) {
    auto const key = replaced(entry.key, '-', '_');
    auto const label = fmt::format("{}: {}", entry.place, entry.key);
    if (std::ranges::find(keys, key) == keys.end()) {
      fail(ErrorCode::kInvalidArgument, "{}: unknown key '{}'{}", entry.place, entry.key,
           suggest(key, keys));
    }
    if (!seen.insert(key).second) fail(ErrorCode::kInvalidArgument, "{} is given twice", label);
    auto const* option = find_option(command, "--" + replaced(key, '_', '-'));
    if (option == nullptr || arguments.has(option->name) || entry.values.empty()) continue;
    // An array for a single flag is what commas separate on the command line.
    auto const joined = fmt::format("{}", fmt::join(entry.values, ","));
    if (is_switch(*option) && joined != "true") {
      if (joined == "false") continue;
      fail(ErrorCode::kInvalidArgument, "{} must be true or false, not '{}'", label, joined);
    }
    arguments.add(option->name, {option->repeated ? entry.values : std::vector{joined}, label});
  }
}

void check_and_complete(Command const& command, std::string const& path, Arguments& arguments) {
  for (auto const& option : command.options) {
    if (!arguments.has(option.name)) {
      if (option.required) {
        fail(ErrorCode::kInvalidArgument, "{} is required; see '{} --help'", option.name, path);
      }
      if (!option.fallback.empty()) {
        arguments.add(option.name, {{option.fallback}, option.name, /*given=*/false});
      }
    }
    for (auto const& word : arguments.texts(option.name)) {
      if (!option.choices.empty() && std::ranges::count(option.choices, word) == 0) {
        arguments.refuse(option.name, fmt::format("one of {}", fmt::join(option.choices, ", ")));
      }
    }
  }
}

Command const& find_subcommand(Command const& parent, std::string const& path,
                               std::string const& name) {
  std::vector<std::string> names;
  for (auto const& command : parent.subcommands) {
    if (command.name == name) return command;
    names.push_back(command.name);
  }
  auto const hint = suggest(name, names);
  fail(ErrorCode::kInvalidArgument, "unknown command '{}'{}", name,
       hint.empty() ? fmt::format("; '{}' has {}", path, fmt::join(names, ", ")) : hint);
}

}  // namespace

Options join(std::initializer_list<Options> lists) {
  Options joined;
  for (auto const& list : lists) joined.insert(joined.end(), list.begin(), list.end());
  return joined;
}

void dispatch(Command const& root, std::vector<std::string> words) {
  bool help = std::erase(words, "--help") + std::erase(words, "-h") > 0;
  if (!words.empty() && words.front() == "help") {
    help = true;
    words.erase(words.begin());
  }
  Command const* command = &root;
  std::string path = root.name;
  while (!command->subcommands.empty() && !words.empty()) {
    command = &find_subcommand(*command, path, words.front());
    path += " " + command->name;
    words.erase(words.begin());
  }
  if (help) {
    fmt::print("{}", help_text(*command, path));
    return;
  }
  if (!command->run) {
    fmt::print(stderr, "{}\n", help_text(*command, path));
    fail(ErrorCode::kInvalidArgument, "'{}' needs a command", path);
  }
  auto arguments = parse_flags(*command, path, std::move(words));
  if (arguments.has("--config")) add_config_file(root, *command, arguments);
  check_and_complete(*command, path, arguments);
  command->run(arguments);
}

}  // namespace halfturn::cli
