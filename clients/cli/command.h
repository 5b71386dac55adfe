#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <vector>

#include "clients/cli/arguments.h"

namespace halfturn::cli {

/// A flag, or a positional argument.
struct Option {
  std::string name;   ///< "--output", or "FILE" for a positional argument.
  std::string value;  ///< What a flag's value is called in the help. Empty for a switch.
  std::string help;
  std::string fallback;              ///< The value where none is given. The help shows it.
  std::vector<std::string> choices;  ///< If any, the only values accepted; they stand for `value`.
  bool required = false;
  bool repeated = false;  ///< Takes several values, after one flag or several.
  std::string group;      ///< The heading in the help. Empty: "Options".
  bool hidden = false;    ///< Is left out of the help.
};

using Options = std::vector<Option>;

/// The lists, one after another.
Options join(std::initializer_list<Options> lists);
/// `options`, under this heading in the help.
Options in_group(std::string const& group, Options options);
/// Those of `options` that have one of these names, in their own order.
Options only(std::vector<std::string> const& names, Options options);

struct Command {
  std::string name;
  std::string summary;  ///< One line, for the list of commands.
  std::string details;  ///< Follows the summary in the command's own help, exactly as written.
  Options options;
  std::vector<Command> subcommands;  ///< A command has these, or `options` and `run`.
  /// Fails by throwing: `main` prints the message and picks the exit status from the error's code.
  std::function<void(Arguments const&)> run;
};

/// Finds the command that `words` name below `root`, checks their flags, and runs it or prints its
/// help. Where a command has `--config`, that file supplies the flags that were not given.
void dispatch(Command const& root, std::vector<std::string> words);

}  // namespace halfturn::cli
