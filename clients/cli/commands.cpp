#include "clients/cli/commands.h"

namespace halfturn::cli {

Command root_command() {
  Command root{.name = "halfturn",
               .summary = "Live X-ray tomography: a volume for every half-turn of the sample.",
               .details = "Start with 'halfturn demo'. Each command has its own --help."};
  // In the order of the help.
  return root;
}

}  // namespace halfturn::cli
