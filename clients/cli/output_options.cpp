#include "clients/cli/output_options.h"

#include <fmt/format.h>

#include <algorithm>

#include "pipeline/core/error.h"
#include "pipeline/io/volume_formats.h"
#include "server/rpc/result_file.h"

namespace halfturn::cli {

void add_output_options(Options& options) {
  auto const dtype = std::ranges::find(options, "--dtype", &Option::name);
  std::vector<std::string> const names{"float32", "float16", "uint16", "uint8"};
  dtype->value = fmt::format("{}", fmt::join(names, "|"));
  if (!dtype->choices.empty()) dtype->choices = names;
  dtype->help += " Integers stand for the values of --value-range.";
  std::string const group = dtype->group;
  options.insert(
      dtype + 1,
      {{.name = "--value-range",
        .value = "LOW,HIGH",
        .help = "What the lowest and the highest integer stand for. Default: chosen from "
                "the volume, or with room to spare from the first of a series.",
        .group = group},
       {.name = "--compression",
        .help = "For a .zarr. It loses nothing.",
        .fallback = "none",
        .choices = {"none", "zstd"},
        .group = group}});
}

std::optional<ValueRange> read_value_range(Arguments const& arguments) {
  if (!arguments.has("--value-range")) return std::nullopt;
  std::vector<double> const ends = arguments.numbers("--value-range", 2);
  ValueRange const range{ends[0], ends[1]};
  auto const dtype =
      arguments.has("--dtype") ? parse_dtype(arguments.text("--dtype")) : std::nullopt;
  if (!dtype || !is_levels(*dtype)) {
    fail(ErrorCode::kInvalidArgument, "{} needs --dtype uint8 or uint16",
         arguments.label("--value-range"));
  }
  require_volume_type(*dtype, range);
  return range;
}

OutputCompression read_compression(Arguments const& arguments) {
  auto const compression = server::compression_named(arguments.text("--compression"));
  require_compressible(arguments.text("--output"), compression);
  return compression;
}

void print_levels(VolumeDescription const& volume, Clipped clipped, std::int64_t volumes) {
  if (!volume.value_range) return;
  double const voxels = static_cast<double>(volume.shape.count()) * static_cast<double>(volumes);
  std::fflush(stdout);
  fmt::print(stderr, "{}{}\n", clipped.both() > 0 ? "halfturn: warning: " : "The integers ",
             describe_levels(*volume.value_range, volume.dtype, clipped, voxels));
}

}  // namespace halfturn::cli
