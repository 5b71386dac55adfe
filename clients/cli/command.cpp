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
  std::vector<std::string> names;
  names.reserve(command.subcommands.size());
  for (auto const& child : command.subcommands) names.push_back(child.name);
  if (!names.empty()) {
    auto const hint = suggest(extras.front(), names);
    fail(ErrorCode::kInvalidArgument, "unknown command '{}'{}", extras.front(),
         hint.empty() ? fmt::format("; '{}' has {}", path, fmt::join(names, ", ")) : hint);
  }
  auto const flag = std::ranges::find_if(extras, is_flag);
  if (flag == extras.end()) {
    fail(ErrorCode::kInvalidArgument, "unexpected argument '{}'; see '{} --help'", extras.front(),
         path);
  }
  for (auto const& option : command.options) {
    if (is_flag(option.name)) names.push_back(option.name);
  }
  auto const name = flag->substr(0, flag->find('='));
  auto const hint = suggest(name, names);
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

/// CLI11 indents the lines of a description, but does not break them.
std::string wrapped(std::string text) {
  constexpr std::size_t kWidth = 70;
  for (std::size_t start = 0; text.size() - start > kWidth;) {
    std::size_t const space = text.rfind(' ', start + kWidth);
    if (space == std::string::npos || space < start) break;
    text[space] = '\n';
    start = space + 1;
  }
  return text;
}

void declare(Option const& option, CLI::App& app) {
  CLI::Option* const added =
      is_switch(option) ? app.add_flag(option.name) : app.add_option(option.name);
  if (option.repeated) added->expected(1, -1)->allow_extra_args();
  if (is_flag(option.name) || option.repeated) added->take_all();
  added->description(
      wrapped(option.help + (option.required ? " Required." : "") +
              (option.fallback.empty() ? "" : " Default: " + option.fallback + ".")));
  added->type_name(option.choices.empty() ? option.value
                                          : fmt::format("{}", fmt::join(option.choices, "|")));
  if (option.hidden || !option.group.empty()) added->group(option.hidden ? "" : option.group);
}

/// The command that was typed, with its words so far, such as "halfturn monitor add".
struct Chosen {
  Command const* command = nullptr;
  CLI::App* app = nullptr;
  std::string path;
};

/// A command's flags are declared only once it is named, as there are many hundreds in all.
void declare(Command const& command, CLI::App& app, Chosen& chosen) {
  app.allow_extras()->require_subcommand(0, 1)->footer(command.details)->group("Commands");
  app.preparse_callback([&](std::size_t /*words*/) {
    chosen = {&command, &app, chosen.path + (chosen.path.empty() ? "" : " ") + command.name};
    for (Option const& option : command.options) declare(option, app);
    for (Command const& child : command.subcommands) {
      declare(child, *app.add_subcommand(child.name, wrapped(child.summary)), chosen);
    }
  });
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
    if (key == "shard_overlap") {  // Files of version 1 may have it.
      fmt::print(stderr, "Note: {} can go: shards take the rows that they need\n", label);
      continue;
    }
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

}  // namespace

Options join(std::initializer_list<Options> lists) {
  Options joined;
  for (auto const& list : lists) joined.insert(joined.end(), list.begin(), list.end());
  return joined;
}

Options in_group(std::string const& group, Options options) {
  for (Option& option : options) option.group = group;
  return options;
}

Options only(std::vector<std::string> const& names, Options options) {
  std::erase_if(options,
                [&](Option const& option) { return std::ranges::count(names, option.name) == 0; });
  return options;
}

void dispatch(Command const& root, std::vector<std::string> words) {
  bool const asks = !words.empty() && words.front() == "help";
  if (asks) words.erase(words.begin());
  bool const help = std::erase(words, "--help") + std::erase(words, "-h") > 0 || asks;
  CLI::App app(root.summary, root.name);
  app.set_help_flag();  // It would be taken for the value of a flag before it.
  Chosen chosen;
  declare(root, app, chosen);
  std::string mistake;
  try {
    app.parse(std::vector(words.rbegin(), words.rend()));  // CLI11 takes them from the back.
  } catch (CLI::ParseError const& error) {
    mistake = error.what();
  }
  auto const& [command, parsed, path] = chosen;
  auto extras = app.remaining(/*recurse=*/true);
  std::erase(extras, "--");
  if (help && (command->run || extras.empty())) {
    fmt::print("{}", app.help());
    return;
  }
  check_values(*command, words);
  if (!mistake.empty()) fail(ErrorCode::kInvalidArgument, "{}; see '{} --help'", mistake, path);
  if (!extras.empty()) refuse_extras(*command, path, extras);
  if (!command->run) {
    fmt::print(stderr, "{}", app.help());
    fail(ErrorCode::kInvalidArgument, "'{}' needs a command", path);
  }
  Arguments arguments;
  for (auto const& option : command->options) {
    auto const& results = parsed->get_option(option.name)->results();
    if (results.empty()) continue;
    arguments.add(option.name,
                  {option.repeated ? results : std::vector{results.back()}, option.name});
  }
  if (arguments.has("--config")) add_config_file(root, *command, arguments);
  check_and_complete(*command, path, arguments);
  command->run(arguments);
}

}  // namespace halfturn::cli
