#include <fmt/format.h>

#include <array>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"
#include "pipeline/io/hdf5/hdf5_checks.h"
#include "pipeline/io/hdf5/hdf5_survey.h"
#include "pipeline/io/scans/heights.h"
#include "pipeline/io/scans/layouts.h"
#include "pipeline/io/scans/quantities.h"

namespace halfturn {
namespace {

/// Ends in "/". Empty where the file has none.
std::string choose_entry(hdf5::Id file, std::string const& named, std::vector<std::string>& notes) {
  std::vector<std::string> const entries = find_groups(
      file, [](hdf5::Id group) { return hdf5::text_at(group, "definition") == "NXtomo"; });
  if (!named.empty()) {
    if (hdf5::try_open_group(file, named)) return named.ends_with('/') ? named : named + "/";
    fail(ErrorCode::kInvalidArgument, "it has no entry {}; its NXtomo entries are [{:.400}]", named,
         fmt::format("{}", fmt::join(entries, ", ")));
  }
  if (entries.size() > 1) {
    notes.push_back(
        fmt::format("the file has {} NXtomo entries: reading the first, {}; --entry chooses "
                    "another, such as {}",
                    entries.size(), entries.front(), entries.back()));
  }
  return entries.empty() ? "" : entries.front();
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

void read_instrument(hdf5::Id file, std::string const& entry, ScanInfo& info) {
  std::string const detector = entry + "instrument/detector/";
  auto const length = [&](Length kind, std::string const& path, std::string const& otherwise) {
    auto const first = read_length_um(file, path, kind, info.notes);
    // The second is another quantity, so it does not stand in for a first whose unit is in doubt.
    if (first || read_number(file, path) > 0) return first;
    return read_length_um(file, otherwise, kind, info.notes);
  };
  info.pixel_size_um =
      length(Length::kPixelAtSample, entry + "sample/x_pixel_size", detector + "x_pixel_size");
  for (char const* beam : {"instrument/beam", "beam"}) {
    if (info.energy_kev) break;
    info.energy_kev = read_energy_kev(file, entry + beam + "/incident_energy", info.notes);
  }
  auto const distance =
      length(Length::kDistance, entry + "sample/propagation_distance", detector + "distance");
  if (distance) info.propagation_distance_mm = *distance / 1000;
  if (lower_case(hdf5::text_at(file, detector + "field_of_view").value_or("")) == "half") {
    info.stated.emplace_back("file-type", "double_fov");
  }
  for (char const* flag : {"x_flipped", "y_flipped"}) {
    if (read_number(file, detector + flag).value_or(0) == 0) continue;
    info.notes.push_back(fmt::format(
        "the detector is marked {}; frames are read as stored, so the volume is turned or mirrored",
        flag));
  }
}

/// Each has one value, or one for every frame of the stack.
void read_doses(hdf5::Id file, std::string const& entry, ScanContents& scan) {
  auto const state = [&](double ScanContents::Place::* field, std::vector<double> const& values) {
    for (ScanContents::Place& place : scan.places) {
      if (values.size() == 1) place.*field = values.front();
      if (std::ssize(values) == place.stack->info.frames) place.*field = values[place.index];
    }
  };
  state(&ScanContents::Place::exposure_s,
        read_seconds(file, entry + "instrument/detector/count_time"));
  state(&ScanContents::Place::monitor, hdf5::numbers_at(file, entry + "control/data"));
}

}  // namespace

std::optional<ScanContents> read_nxtomo(hdf5::Id file, ScanOptions const& options) {
  ScanContents scan;
  scan.info.layout = "NXtomo";
  std::string const entry = choose_entry(file, options.entry, scan.info.notes);
  if (entry.empty()) return std::nullopt;
  hdf5::Handle data = open_field(file, entry, "instrument/detector", "data");
  if (!data) {
    fail(ErrorCode::kInvalidArgument,
         "the NXtomo entry {} has no instrument/detector/data; --projection-dataset names another",
         entry);
  }
  SeriesSources const sources{
      .keys = [&] { return open_field(file, entry, "instrument/detector", "image_key"); },
      .angles = [&] { return open_field(file, entry, "sample", "rotation_angle"); },
      .control_keys = hdf5::numbers_at(file, entry + "instrument/detector/image_key_control")};
  add_hdf5_series(file, open_projections(std::move(data), options, scan.info.notes), sources,
                  options, scan);
  read_instrument(file, entry, scan.info);
  read_doses(file, entry, scan);
  read_nxtomo_heights(file, entry, scan);
  return scan;
}

}  // namespace halfturn
