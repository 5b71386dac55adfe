#include "clients/cli/control/volume_spec.h"

#include "clients/cli/control/results.h"
#include "clients/cli/options.h"
#include "clients/cli/output_options.h"
#include "server/rpc/convert.h"

namespace halfturn::cli {
namespace {

/// The settings' own flags, which here hold for one volume.
Options solver_options() {
  Options options = only(
      {"--iterations", "--non-negative", "--solver-start", "--support-radius", "--regularisation"},
      settings_options());
  options.push_back(support_mask_option());
  for (Option& option : options) {
    option.fallback.clear();
    option.group = "For a solver, instead of the daemon's settings";
  }
  return options;
}

}  // namespace

Options volume_options() {
  Options const own{
      box_option(),
      {.name = "--preview-binning",
       .value = "B",
       .help = "Bins the result by 2^B, beyond the daemon's own binning.",
       .fallback = "0"},
      {.name = "--reconstruction-algorithm",
       .help = "Default: the daemon's setting.",
       .choices = {kMethodNames.begin(), kMethodNames.end()}},
      {.name = "--on-server",
       .help = "The daemon writes the file, inside its --data-dir, and no voxel is sent."},
  };
  Options options = join({own, solver_options(), result_options()});
  add_output_options(options);
  return options;
}

v1::VolumeSpec read_volume_spec(Arguments const& arguments) {
  v1::VolumeSpec volume;
  if (arguments.has("--box")) *volume.mutable_box() = server::to_proto(read_box(arguments));
  volume.set_binning(arguments.integer("--preview-binning", 0));
  volume.set_data_type(read_data_type(arguments));
  if (arguments.has("--reconstruction-algorithm")) {
    volume.set_reconstruction_algorithm(arguments.text("--reconstruction-algorithm"));
  }
  Arguments solving = arguments;
  solving.add("--dtype", {.given = false});  // The setting of that name has only floats.
  Settings const given = read_settings(solving);
  if (given.iterations) volume.set_iterations(*given.iterations);
  if (arguments.has("--non-negative")) volume.set_non_negative(given.non_negative);
  if (arguments.has("--solver-start")) volume.set_solver_start(arguments.text("--solver-start"));
  if (given.support_radius) volume.set_support_radius(*given.support_radius);
  if (arguments.has("--regularisation")) {
    volume.set_regularisation(given.regularisation.value_or(HUGE_VAL));
  }
  if (auto const mask = read_support_mask(arguments)) {
    *volume.mutable_support()->mutable_shape() = server::to_proto(mask->shape);
    volume.mutable_support()->set_bits(std::string(mask->bits.begin(), mask->bits.end()));
  }
  if (auto const range = read_value_range(arguments)) {
    volume.mutable_value_range()->set_low(range->low);
    volume.mutable_value_range()->set_high(range->high);
  }
  return volume;
}

client::Connection connect_steadily(Arguments const& arguments) {
  client::Connection const usual = connect(arguments);
  return client::Connection(usual.address(), {}, usual.credentials());
}

}  // namespace halfturn::cli
