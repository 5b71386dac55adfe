

#include <algorithm>
#include <array>

#include "pipeline/core/error.h"
#include "pipeline/io/hdf5_checks.h"
#include "pipeline/io/hdf5_stack.h"
#include "pipeline/io/layouts.h"
#include "pipeline/io/quantities.h"

namespace halfturn {
namespace {

/// Links can make cycles, so the search for an entry has limits.
constexpr int kMaxSearchDepth = 12;
constexpr std::size_t kMaxGroupsAtOneDepth = 10000;

/// The paths of the least deep groups whose definition is NXtomo.
std::vector<std::string> find_entries(hdf5::Id file) {
  std::vector<std::string> entries;
  std::vector<std::string> level{"/"};
  for (int depth = 0; depth < kMaxSearchDepth && entries.empty(); ++depth) {
    std::vector<std::string> below;
    for (std::string const& path : level) {
      hdf5::Handle const group = hdf5::try_open_group(file, path);
      if (!group) continue;
      if (hdf5::read_text(hdf5::try_open_dataset(group.id(), "definition").id()) == "NXtomo") {
        entries.push_back(path);
      }
      for (std::string const& name : hdf5::members(group.id())) {
        if (below.size() < kMaxGroupsAtOneDepth) below.push_back(path + name + "/");
      }
    }
    level = std::move(below);
  }
  return entries;
}

/// From its main place, or else from the entry's `data` group.
hdf5::Handle open_field(hdf5::Id file, std::string const& entry, std::string const& group,
                        std::string const& name) {
  std::array const paths{entry + group + "/" + name, entry + "data/" + name};
  for (auto const open : {hdf5::try_open_dataset, hdf5::open_linked_dataset}) {
    for (std::string const& path : paths) {
      if (hdf5::Handle dataset = open(file, path)) return dataset;
    }
  }
  return {};
}

/// Empty for a frame that is to be left out.
std::vector<std::optional<FrameType>> read_types(hdf5::Id file, std::string const& entry,
                                                 int frames, std::vector<std::string>& notes) {
  std::vector<std::optional<FrameType>> types(frames, FrameType::kProjection);
  hdf5::Handle const dataset = open_field(file, entry, "instrument/detector", "image_key");
  if (!dataset) {
    notes.emplace_back("the file has no image_key: taking every frame as a projection");
    return types;
  }
  std::vector<double> const keys = hdf5::read_numbers(dataset.id());
  if (std::ssize(keys) != frames) {
    fail(ErrorCode::kInvalidArgument, "{} has {} keys for {} frames", hdf5::path_of(dataset.id()),
         keys.size(), frames);
  }
  std::vector<double> const control = hdf5::read_numbers(
      hdf5::try_open_dataset(file, entry + "instrument/detector/image_key_control").id());
  for (int i = 0; i < frames; ++i) {
    double const key = control.size() == keys.size() && control[i] == -1 ? -1 : keys[i];
    if (key == 1) {
      types[i] = FrameType::kFlat;
    } else if (key == 2) {
      types[i] = FrameType::kDark;
    } else if (key != 0) {
      types[i].reset();
    }
  }
  if (auto const skipped = std::ranges::count_if(types, [](auto type) { return !type; })) {
    notes.push_back(
        fmt::format("{} frames marked as invalid or for alignment are left out", skipped));
  }
  return types;
}

/// An angle for every frame, which only matters for projections.
std::vector<double> find_angles_deg(hdf5::Id file, std::string const& entry,
                                    std::vector<std::optional<FrameType>> const& types,
                                    ScanOptions const& options, std::vector<std::string>& notes) {
  auto const frames = static_cast<int>(types.size());
  auto const is_projection = [](auto type) { return type == FrameType::kProjection; };
  auto const projections = static_cast<int>(std::ranges::count_if(types, is_projection));
  hdf5::Handle dataset;
  if (!options.angle_step_deg) dataset = open_field(file, entry, "sample", "rotation_angle");
  std::vector<double> of_projections(projections);
  if (!dataset) {
    double const step =
        options.angle_step_deg ? *options.angle_step_deg : guess_angle_step_deg(projections, notes);
    for (int i = 0; i < projections; ++i) of_projections[i] = i * step;
  } else if (std::ssize(hdf5::read_numbers(dataset.id())) == projections) {
    of_projections = read_angles_deg(dataset.id(), projections, notes);
  } else {
    return read_angles_deg(dataset.id(), frames, notes);
  }
  std::vector<double> angles(frames);
  auto next = of_projections.begin();
  for (int i = 0; i < frames; ++i) {
    if (is_projection(types[i])) angles[i] = *next++;
  }
  return angles;
}

}  // namespace

std::optional<ScanContents> read_nxtomo(hdf5::Id file, ScanOptions const& options) {
  std::vector<std::string> const entries = find_entries(file);
  if (entries.empty()) return std::nullopt;
  std::string const& entry = entries.front();
  ScanContents scan;
  ScanInfo& info = scan.info;
  info.layout = "NXtomo";
  if (entries.size() > 1) {
    info.notes.push_back(fmt::format("the file has {} NXtomo entries: reading the first, {}",
                                     entries.size(), entry));
  }
  hdf5::Handle data = open_field(file, entry, "instrument/detector", "data");
  if (!data) {
    fail(ErrorCode::kInvalidArgument, "the NXtomo entry {} has no instrument/detector/data", entry);
  }
  auto const stack = make_hdf5_stack(std::move(data), StackOrder::kFrames);
  auto const types = read_types(file, entry, stack->info().frames, info.notes);
  std::vector<double> const angles = find_angles_deg(file, entry, types, options, info.notes);
  for (int i = 0; i < stack->info().frames; ++i) {
    if (types[i])
      scan.add({*types[i], types[i] == FrameType::kProjection ? angles[i] : 0}, stack, i);
  }
  info.pixel_size_um = read_length_um(file, entry + "sample/x_pixel_size");
  if (!info.pixel_size_um) {
    info.pixel_size_um = read_length_um(file, entry + "instrument/detector/x_pixel_size");
  }
  info.energy_kev = read_energy_kev(file, entry + "instrument/beam/incident_energy");
  if (!info.energy_kev) info.energy_kev = read_energy_kev(file, entry + "beam/incident_energy");
  auto distance = read_length_um(file, entry + "sample/propagation_distance", "m");
  if (!distance) distance = read_length_um(file, entry + "instrument/detector/distance", "mm");
  if (distance) info.propagation_distance_mm = *distance / 1000;
  return scan;
}

}  // namespace halfturn
