#include <algorithm>
#include <array>
#include <cmath>
#include <filesystem>

#include "clients/cli/commands.h"
#include "clients/cli/control/results.h"
#include "clients/cli/options.h"
#include "clients/cpp/client.h"
#include "pipeline/core/error.h"
#include "pipeline/core/words.h"
#include "server/rpc/convert.h"
#include "server/rpc/result_file.h"

namespace halfturn::cli {
namespace {

constexpr std::array kAxes{std::pair{"--z", v1::AXIS_Z}, std::pair{"--y", v1::AXIS_Y},
                           std::pair{"--x", v1::AXIS_X}};

// Vec3 serves here for arithmetic in voxels: x is the column, y the row and z the slice.

Vec3 read_vector(Arguments const& arguments, std::string_view flag) {
  auto const numbers = arguments.numbers(flag, 3);
  return {numbers[2], numbers[1], numbers[0]};
}

VoxelPoint voxel(Vec3 v) { return {v.z, v.y, v.x}; }
Vec3 across(Vec3 v, Vec3 unit_normal) { return v - dot(v, unit_normal) * unit_normal; }

void require_only_with(Arguments const& arguments, std::initializer_list<char const*> flags,
                       bool allowed, std::string_view needed) {
  for (char const* flag : flags) {
    if (arguments.has(flag) && !allowed) {
      fail(ErrorCode::kInvalidArgument, "{} goes with {}", flag, needed);
    }
  }
}

void check_combination(Arguments const& arguments) {
  auto const given = std::ranges::count_if(std::array{"--z", "--y", "--x", "--normal", "--origin"},
                                           [&](char const* flag) { return arguments.has(flag); });
  if (given > 1) {
    fail(ErrorCode::kInvalidArgument, "give only one of --z, --y, --x, --normal and --origin");
  }
  bool const normal = arguments.has("--normal");
  bool const origin = arguments.has("--origin");
  require_only_with(arguments, {"--through"}, normal, "--normal");
  require_only_with(arguments, {"--row-step", "--column-step"}, origin, "--origin");
  require_only_with(arguments, {"--size"}, normal || origin, "--normal or --origin");
}

/// Its rows and columns run as in the plane of --z, --y or --x that it is nearest to.
Plane plane_across_normal(Arguments const& arguments, v1::Extent const& volume) {
  auto const normal = unit(read_vector(arguments, "--normal"));
  if (!std::isfinite(dot(normal, normal))) arguments.refuse("--normal", "a direction");
  bool const near_z = std::abs(normal.z) >= std::max(std::abs(normal.x), std::abs(normal.y));
  bool const near_x = !near_z && std::abs(normal.x) > std::abs(normal.y);
  auto const right = unit(across(near_x ? Vec3{.y = 1} : Vec3{.x = 1}, normal));
  auto const down = unit(across(across(near_z ? Vec3{.y = 1} : Vec3{.z = 1}, normal), right));

  Vec3 const size{1.0 * volume.columns(), 1.0 * volume.rows(), 1.0 * volume.slices()};
  auto const centre = arguments.has("--through") ? read_vector(arguments, "--through")
                                                 : 0.5 * (size - Vec3{1, 1, 1});
  auto const reach = [&](Vec3 step) {  // The field of view is a cylinder.
    return static_cast<int>(
        std::lround(size.x * std::hypot(step.x, step.y) + size.z * std::abs(step.z)));
  };
  auto const shape = arguments.has("--size") ? arguments.integers("--size", 2)
                                             : std::vector{reach(down), reach(right)};
  auto const origin = centre - 0.5 * (shape[0] - 1.0) * down - 0.5 * (shape[1] - 1.0) * right;
  return {voxel(origin), voxel(down), voxel(right), shape[0], shape[1]};
}

v1::Extent volume_shape(client::Client const& client, v1::ReconstructSliceRequest const& request) {
  if (!request.snapshot().empty()) return client.snapshot(request.snapshot()).shape();
  for (v1::HalfTurn const& held :
       request.has_half_turn() ? client.half_turns() : std::vector<v1::HalfTurn>{}) {
    if (held.number() == request.half_turn()) return held.volume().shape();
  }
  auto const status = client.status();
  if (!status.has_volume()) fail(ErrorCode::kFailedPrecondition, "{}", status.not_ready());
  return status.volume().shape();
}

void write_slice(Arguments const& arguments) {
  check_combination(arguments);
  auto const& output = arguments.text("--output");
  std::string const suffix = lower_case(std::filesystem::path(output).extension().string());
  if (suffix != ".tiff" && suffix != ".tif") arguments.refuse("--output", "a .tiff or .tif file");

  client::Client const client(connect(arguments));
  v1::ReconstructSliceRequest request;
  read_source(arguments, request);
  auto& slice = *request.mutable_slice();
  slice.mutable_encoding()->set_data_type(read_data_type(arguments));
  for (auto const& [flag, axis] : kAxes) {
    if (!arguments.has(flag)) continue;
    slice.mutable_axis_plane()->set_axis(axis);
    slice.mutable_axis_plane()->set_index(arguments.integer(flag, 0));
  }
  if (arguments.has("--origin")) {
    auto const shape = arguments.integers("--size", 2);
    *slice.mutable_plane() = server::to_proto(Plane{
        voxel(read_vector(arguments, "--origin")), voxel(read_vector(arguments, "--row-step")),
        voxel(read_vector(arguments, "--column-step")), shape[0], shape[1]});
  } else if (arguments.has("--normal")) {
    *slice.mutable_plane() =
        server::to_proto(plane_across_normal(arguments, volume_shape(client, request)));
  }

  auto const image = client.slice(request);
  write_tiff(output, server::describe_file(image.header), image.data.data());
  print_result(output, image.header.array(), image.header.provenance());
}

}  // namespace

Command slice_command() {
  Options const own{
      {.name = "--output", .value = "OUT.tiff", .help = "The file to write.", .required = true},
      {.name = "--z", .value = "SLICE", .help = "volume[SLICE]. Default: the middle one."},
      {.name = "--y", .value = "ROW", .help = "volume[:, ROW, :]"},
      {.name = "--x", .value = "COLUMN", .help = "volume[:, :, COLUMN]"},
  };
  Options const any_plane{
      {"--normal", "Z,Y,X", "The plane across this direction."},
      {"--through", "Z,Y,X", "The centre of that plane. Default: the volume's."},
      {"--origin", "Z,Y,X",
       "Instead of --normal: the centre of the first pixel. Needs the next three."},
      {"--row-step", "Z,Y,X", "From one row to the next."},
      {"--column-step", "Z,Y,X", "From one column to the next."},
      {"--size", "ROWS,COLUMNS",
       "In pixels. With --normal, the default takes in the whole field of view."},
  };
  return {.name = "slice",
          .summary = "Save a slice of a daemon's volume, on any plane, as a TIFF.",
          .details =
              "Positions are voxels of volume[z, y, x] at the current settings. Without a crop or\n"
              "binning, z is the detector's row.\n\n"
              "Example: halfturn slice --z 90 --output slice.tiff",
          .options = join({own, in_group("Any plane", any_plane), result_options()}),
          .run = write_slice};
}

}  // namespace halfturn::cli
