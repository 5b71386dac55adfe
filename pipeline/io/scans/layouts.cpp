#include "pipeline/io/scans/layouts.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "pipeline/core/error.h"
#include "pipeline/core/suggest.h"
#include "pipeline/io/hdf5/hdf5_checks.h"
#include "pipeline/io/hdf5/hdf5_stack.h"
#include "pipeline/io/hdf5/hdf5_survey.h"
#include "pipeline/io/scans/quantities.h"
#include "pipeline/io/scans/stack_axes.h"

namespace halfturn {
namespace {

/// From Data Exchange's `axes` or CIL's `dim0`, `dim1`, ... Empty where they are absent or junk.
std::string stored_axes(hdf5::Id dataset) {
  std::string names = hdf5::text_attribute(dataset, "axes").value_or("");
  if (names == "z:y:x" || names == "time:z:y:x" ||
      hdf5::text_attribute(dataset, "data_type") == "ImageData") {
    fail(ErrorCode::kInvalidArgument, "{} is a reconstructed volume, not projections",
         hdf5::path_of(dataset));
  }
  std::size_t const rank = hdf5::shape_of(dataset).size();
  if (names.empty()) {
    for (std::size_t i = 0; i < rank; ++i) {
      if (i > 0) names += ':';
      names += hdf5::text_attribute(dataset, fmt::format("dim{}", i)).value_or("");
    }
  }
  std::string const axes = parse_axes(names).value_or("");
  return axes.size() == rank ? axes : "";
}

bool is_empty(hdf5::Handle const& dataset) {
  return !dataset || std::ranges::count(hdf5::shape_of(dataset.id()), 0U) > 0;
}

FrameRoles read_roles(hdf5::Id dataset, std::vector<double> const& control, int frames,
                      std::vector<std::string>& notes) {
  std::vector<double> const keys = hdf5::read_numbers(dataset);
  if (std::ssize(keys) != frames) {
    fail(ErrorCode::kInvalidArgument, "{} has {} keys for {} frames", hdf5::path_of(dataset),
         keys.size(), frames);
  }
  FrameRoles roles(frames);
  for (int i = 0; i < frames; ++i) {
    if (control.size() == keys.size() && control[i] == -1) continue;
    if (keys[i] == 0) roles[i] = FrameType::kProjection;
    if (keys[i] == 1) roles[i] = FrameType::kFlat;
    if (keys[i] == 2) roles[i] = FrameType::kDark;
  }
  if (auto const skipped = std::ranges::count_if(roles, [](auto role) { return !role; })) {
    notes.push_back(
        fmt::format("{} frames marked as invalid or for alignment are left out", skipped));
  }
  return roles;
}

}  // namespace

hdf5::Handle open_named_dataset(hdf5::Id file, std::string const& path) {
  if (hdf5::Handle dataset = hdf5::open_linked_dataset(file, path)) return dataset;
  std::vector<std::string> names;
  for (DatasetSummary const& dataset : survey_datasets(file)) names.push_back(dataset.path);
  fail(ErrorCode::kInvalidArgument, "it has no dataset {}{}", path, suggest(path, names));
}

Stack open_references(hdf5::Handle dataset, ScanOptions const& options, FrameFormat const& format) {
  if (is_empty(dataset)) return nullptr;
  std::vector<std::uint64_t> const shape = hdf5::shape_of(dataset.id());
  std::string axes = stored_axes(dataset.id());
  std::string const given = options.axes.empty() ? "" : given_axes(options.axes);
  // References may lack the time, or be single frames, or be frames beside sinograms.
  auto const without = [&](std::string_view lacking) {
    std::string rest = given;
    std::erase_if(rest, [&](char axis) { return lacking.find(axis) != std::string_view::npos; });
    return rest;
  };
  for (std::string const& order :
       {given, without("t"), without("a"), without("ta"), without("ta").insert(0, 1, 'a')}) {
    auto const has = [&](char axis, int size) {
      std::size_t const at = order.find(axis);
      return std::cmp_equal(at == std::string::npos ? 1 : shape[at], size);
    };
    if (!given.empty() && order.size() == shape.size() && has('y', format.rows) &&
        has('x', format.columns)) {
      axes = order;
      break;
    }
  }
  std::size_t const time = axes.find('t');
  int const index = time < shape.size() && shape[time] > 1 ? options.time_index.value_or(0) : 0;
  return make_hdf5_stack(std::move(dataset), std::move(axes), index);
}

Stack open_projections(hdf5::Handle dataset, ScanOptions const& options,
                       std::vector<std::string>& notes) {
  if (is_empty(dataset)) return nullptr;
  std::string axes = options.axes.empty() ? stored_axes(dataset.id()) : given_axes(options.axes);
  std::vector<std::uint64_t> const shape = hdf5::shape_of(dataset.id());
  bool const one_time = options.time_index || !options.for_series;
  if (std::size_t const time = axes.find('t'); one_time && time < shape.size() && shape[time] > 1) {
    notes.push_back(fmt::format("the file holds {} times or channels: reading {}", shape[time],
                                options.time_index
                                    ? fmt::format("number {}", *options.time_index)
                                    : "the first; --time-index chooses another, from 0"));
  }
  return make_hdf5_stack(std::move(dataset), std::move(axes), options.time_index.value_or(0));
}

void add_hdf5_series(hdf5::Id file, Stack const& stack, SeriesSources const& sources,
                     ScanOptions const& options, ScanContents& scan) {
  if (!stack) return;
  auto const open = [&](std::string const& named, std::function<hdf5::Handle()> const& own) {
    if (!named.empty()) return open_named_dataset(file, named);
    return own ? own() : hdf5::Handle();
  };
  int const frames = stack->info.frames;
  FrameRoles roles(frames, FrameType::kProjection);
  if (options.frame_counts) {
    roles = counted_roles(*options.frame_counts, frames);
  } else if (hdf5::Handle const keys = open(options.key_dataset, sources.keys)) {
    roles = read_roles(keys.id(), sources.control_keys, frames, scan.info.notes);
  } else if (sources.keys) {
    scan.info.notes.emplace_back("the file has no image_key: taking every frame as a projection");
  }
  auto const find_angles = [&]() -> std::optional<StoredAngles> {
    hdf5::Handle const angles = open(options.angle_dataset, sources.angles);
    if (is_empty(angles)) return sources.planned_angles ? sources.planned_angles() : std::nullopt;
    StoredAngles stored = read_angles(angles.id());
    if (sources.angles_may_lag && std::ssize(stored.values) < frames) {
      stored.values.resize(frames, std::nan(""));
    }
    return stored;
  };
  add_series(stack, roles, find_angles, options, scan);
}

}  // namespace halfturn
