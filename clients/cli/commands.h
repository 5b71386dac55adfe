#pragma once

#include "clients/cli/command.h"

namespace halfturn::cli {

/// The whole program. Each command below has a file of its own, and a line in commands.cpp.
Command root_command();

}  // namespace halfturn::cli
