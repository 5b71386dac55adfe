#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <utility>

#include "clients/cli/commands.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/options.h"
#include "clients/cpp/displacement_client.h"
#include "pipeline/compute/array.h"
#include "pipeline/core/error.h"
#include "pipeline/io/hdf5/displacement_file.h"
#include "pipeline/io/series_reader.h"
#include "pipeline/steering/displacement/correlator.h"
#include "server/rpc/convert.h"

namespace halfturn::cli {
namespace {

static_assert(sizeof(PointMove) == StoredField::kNumbers * sizeof(float));

using Keep = std::function<void(StoredField)>;

CorrelationOptions read_options(Arguments const& arguments) {
  CorrelationOptions const options{
      arguments.integer("--subvolume"),
      arguments.has("--spacing") ? arguments.integer("--spacing", 1) : 0,
      arguments.integer("--search")};
  validate(options);
  return options;
}

void from_daemon(Arguments const& arguments, Keep const& keep) {
  CorrelationOptions const options = read_options(arguments);
  v1::WatchDisplacementsRequest request;
  if (arguments.has("--before")) request.set_before(arguments.large_integer("--before"));
  if (arguments.has("--after")) request.set_after(arguments.large_integer("--after"));
  request.set_gap(arguments.integer("--gap", 1));
  request.set_count(arguments.has("--count") ? arguments.large_integer("--count", 1) : 1);
  request.set_held(arguments.has("--after") && !arguments.has("--count"));
  if (arguments.has("--box")) *request.mutable_box() = server::to_proto(read_box(arguments));
  request.set_binning(arguments.integer("--binning"));
  request.set_subvolume(options.subvolume);
  request.set_spacing(options.spacing);
  request.set_search(options.search);
  client::watch_displacements(
      connect(arguments), request,
      [&](client::DisplacementField field) {
        v1::Extent const& grid = field.header.grid();
        keep({static_cast<std::int64_t>(field.header.before().half_turn()),
              static_cast<std::int64_t>(field.header.after().half_turn()),
              {grid.slices(), grid.rows(), grid.columns()},
              std::move(field.numbers)});
        return true;
      },
      [](v1::MissedHalfTurns const& missed) {
        fmt::print(stderr, "Warning: {} half-turns from number {} on have no field: {}\n",
                   missed.count(), missed.first(), missed.reason());
      });
}

/// Indices into the series, the earlier first.
std::vector<std::array<std::size_t, 2>> pairs_in(std::vector<std::int64_t> const& numbers,
                                                 Arguments const& arguments) {
  auto const index_of = [&](std::int64_t number) -> std::size_t {
    return std::ranges::find(numbers, number) - numbers.begin();
  };
  for (char const* flag : {"--before", "--after"}) {
    if (!arguments.has(flag) || index_of(arguments.large_integer(flag)) < numbers.size()) continue;
    fail(
        ErrorCode::kNotFound, "{}: the series has no half-turn {}{}", flag, arguments.text(flag),
        numbers.empty() ? "" : fmt::format(", but some from {} to {}", numbers[0], numbers.back()));
  }
  std::int64_t const first = arguments.has("--after") ? arguments.large_integer("--after") : 0;
  std::size_t most = arguments.has("--after") ? 1 : numbers.size();
  if (arguments.has("--count")) most = arguments.large_integer("--count", 1);
  std::vector<std::array<std::size_t, 2>> pairs;
  for (std::size_t later = 0; later < numbers.size() && pairs.size() < most; ++later) {
    std::size_t const earlier =
        index_of(arguments.has("--before") ? arguments.large_integer("--before")
                                           : numbers[later] - arguments.integer("--gap", 1));
    bool const wanted = arguments.has("--after") ? numbers[later] >= first : earlier < later;
    if (wanted && earlier < numbers.size()) pairs.push_back({earlier, later});
  }
  return pairs;
}

void from_series(Arguments const& arguments, Keep const& keep) {
  for (char const* flag : {"--box", "--binning"}) {
    if (!arguments.has(flag)) continue;
    fail(ErrorCode::kInvalidArgument, "{} is for a daemon: a series is correlated whole", flag);
  }
  CorrelationOptions const options = read_options(arguments);
  StoredSeries const series = open_series(arguments.text("SERIES"));
  auto const pairs = pairs_in(series.half_turns, arguments);
  std::shared_ptr<Backend> const backend = read_backends(arguments).front().backend;
  auto const queue = backend->make_queue(Priority::kBackground);
  std::array const volumes{AnyArray(*backend, *queue, series.dtype, series.shape),
                           AnyArray(*backend, *queue, series.dtype, series.shape)};
  std::array<std::optional<std::size_t>, 2> loaded;
  std::vector<std::byte> host(volumes[0].view().bytes());
  interruption();  // From here on, a signal cancels the work instead of ending the process.
  for (auto const& pair : pairs) {
    for (int side = 0; side < 2; ++side) {
      if (std::exchange(loaded[side], pair[side]) == pair[side]) continue;
      series.read(pair[side], host.data());
      DrainOnExit const drain(*queue);
      queue->copy(volumes[side].view().data, host.data(), host.size());
    }
    DisplacementField const field = correlate(*backend, *queue, volumes[0].view(),
                                              volumes[1].view(), options, throw_if_interrupted);
    std::vector<float> numbers(field.points.size() * StoredField::kNumbers);
    std::memcpy(numbers.data(), field.points.data(), numbers.size() * sizeof(float));
    keep({series.half_turns[pair[0]], series.half_turns[pair[1]], field.grid, std::move(numbers)});
  }
}

void describe(StoredField const& field) {
  std::int64_t known = 0;
  float longest = 0;
  for (std::size_t at = 3; at < field.numbers.size(); at += StoredField::kNumbers) {
    float const* const move = &field.numbers[at];
    if (std::isnan(move[0])) continue;
    ++known;
    longest = std::max(longest, std::hypot(move[0], move[1], move[2]));
  }
  fmt::print("Half-turn {} to {}: {} of {} points were followed, by up to {:.2f} voxels\n",
             field.before, field.after, known, field.grid.count(), longest);
}

void run(Arguments const& arguments) {
  std::filesystem::path const path = arguments.text("--output");
  std::error_code missing;
  if (arguments.has("SERIES") && equivalent(path, arguments.text("SERIES"), missing)) {
    fail(ErrorCode::kInvalidArgument, "--output {} is the series itself", path.string());
  }
  require_room_for_fields(path);
  std::vector<StoredField> fields;
  auto const keep = [&](StoredField field) {
    if (!fields.empty() && field.grid != fields.front().grid) {
      fail(ErrorCode::kFailedPrecondition, "half-turn {} has a volume of another shape",
           field.after);
    }
    describe(fields.emplace_back(std::move(field)));
  };
  auto const save = [&] {
    write_fields(path, fields);
    fmt::print("Wrote {}\n", path.string());
  };
  try {
    (arguments.has("SERIES") ? from_series : from_daemon)(arguments, keep);
  } catch (...) {
    if (!fields.empty()) save();
    throw;
  }
  if (fields.empty()) fail(ErrorCode::kNotFound, "there was no such pair of volumes to compare");
  save();
}

}  // namespace

Command displacement_command() {
  Options const own{
      {.name = "SERIES", .help = "A stored series of volumes. Default: the daemon's half-turns."},
      {.name = "--output", .value = "FILE", .help = "An HDF5 file.", .required = true},
      {"--after", "N", "The later half-turn. Default: the daemon's next, or each of a series."},
      {"--before", "N", "The half-turn to compare with. Default: the one --gap earlier."},
      {"--gap", "N", "How many half-turns lie from the earlier to the later.", "1"},
      {"--count", "N", "Goes on for so many later half-turns."},
      {"--subvolume", "VOXELS", "The edge of the cubes that are followed.", "24"},
      {"--spacing", "VOXELS", "From one point to the next. Default: that edge."},
      {"--search", "VOXELS", "The longest move that is looked for along each axis.", "16"},
      box_option(),
      {"--binning", "B", "Bins the daemon's volumes by a further 2^B first.", "0"}};
  return {.name = "displacement",
          .summary = "Measure how each part of the sample has moved, and its strain.",
          .details = "Example: halfturn displacement --before 4 --after 6 --output field.h5",
          .options = join({own, server_options(), backend_options()}),
          .run = run};
}

}  // namespace halfturn::cli
