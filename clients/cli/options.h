#pragma once

// Options that several commands have, each beside the function that reads it.

#include "clients/cli/command.h"
#include "clients/cpp/connection.h"
#include "pipeline/core/extent.h"
#include "pipeline/recon/iterative/solver_input.h"
#include "pipeline/settings/table.h"
#include "pipeline/steps/source_step.h"
#include "server/devices/backend_choice.h"

namespace halfturn::cli {

/// Whether a flag is on the command line. A configuration file may list every setting, chosen or
/// not.
bool is_stated(Arguments const& arguments, std::string const& flag);

/// A flag for each row of the settings table, and `--config`. Without `live`, the settings that
/// concern only a stream are left out.
Options settings_options(bool live = true);
/// `settings`, changed by those that were given. They are not yet validated together.
Settings read_settings(Arguments const& arguments, Settings settings = {});
void read_setting(Arguments const& arguments, SettingInfo const& setting, Settings& settings);

/// Refuses a flag that does nothing in `settings`. A configuration file may hold such keys.
void require_effect_of_flags(Arguments const& arguments, Settings const& settings);

/// `--backend`, `--device` and `--memory-budget`.
Options backend_options();
/// One for each of `--devices`, where a command has that too, and else the one of `--device`.
std::vector<server::BackendChoice> read_backends(Arguments const& arguments);

/// `--box`, as NumPy writes slices.
Option box_option();
Box read_box(Arguments const& arguments);

/// `--support-mask`.
Option support_mask_option();

/// Null where it was not given.
std::shared_ptr<SupportMask const> read_support_mask(Arguments const& arguments);

Option step_option();

/// Those of --step, in its order.
std::vector<SourceStep> read_steps(Arguments const& arguments);

std::vector<StepSpec> specs_of(std::vector<SourceStep> const& steps);

/// `--server`.
Options server_options();
/// From here on, a signal cancels the connection's calls instead of ending the process.
client::Connection connect(Arguments const& arguments);

}  // namespace halfturn::cli
