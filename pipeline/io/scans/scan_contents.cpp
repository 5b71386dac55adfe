#include "pipeline/io/scans/scan_contents.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "pipeline/io/folders/folder_scan.h"
#include "pipeline/io/hdf5/hdf5_checks.h"
#include "pipeline/io/hdf5/hdf5_survey.h"
#include "pipeline/io/scans/layouts.h"
#include "pipeline/io/scans/recorded_references.h"
#include "pipeline/io/scans/stack_axes.h"

namespace halfturn {
namespace {

namespace fs = std::filesystem;

void require_consistent(ScanOptions const& options, bool tiffs) {
  auto const refuse_if = [](bool wrong, std::string_view message) {
    if (wrong) fail(ErrorCode::kInvalidArgument, "{}", message);
  };
  auto const& step = options.angle_step_deg;
  auto const& range = options.angle_range_deg;
  refuse_if(step && (*step == 0 || !std::isfinite(*step)),
            "angle-step must be a finite number other than 0");
  refuse_if(range && range->front() == range->back(), "--angle-range needs two different angles");
  refuse_if(step.has_value() + range.has_value() + !options.angle_table.empty() +
                    !options.angle_dataset.empty() >
                1,
            "give only one of --angle-step, --angle-range, --angle-table and --angle-dataset");
  refuse_if((step || range) && options.angle_unit == "radians",
            "--angle-unit is that of stored angles: --angle-step and --angle-range take degrees");
  refuse_if(options.frame_counts && !options.key_dataset.empty(),
            "give only one of --frame-counts and --key-dataset");
  refuse_if(!options.entry.empty() && !options.projection_dataset.empty(),
            "give only one of --entry and --projection-dataset");
  refuse_if(tiffs && (options.time_index || !(options.entry + options.projection_dataset +
                                              options.key_dataset + options.angle_dataset)
                                                 .empty()),
            "--entry, --time-index and the flags that name datasets are for HDF5 files, not TIFFs");
}

void read_recorded_settings(hdf5::Id file, ScanInfo& info) {
  hdf5::Handle const group = hdf5::try_open_group(file, "/process/halfturn/settings");
  if (!group) return;
  for (std::string const& key : hdf5::attribute_names(group.id())) {
    if (auto const text = hdf5::text_attribute(group.id(), key)) {
      info.settings.emplace_back(key, *text);
    }
  }
}

/// A recording has the vectors of each projection. They replace the table that was set, whose order
/// followed the frames' numbers.
void read_recorded_vectors(hdf5::Id file, ScanInfo& info) {
  constexpr std::size_t kEach = 12;
  constexpr std::size_t kMostViews = 10000;  // That the setting takes.
  std::pair<std::string, std::string> const is_vector{"geometry", "vector"};
  if (std::ranges::find(info.settings, is_vector) == info.settings.end()) return;
  std::vector<double> numbers = hdf5::numbers_at(file, "/exchange/vectors");
  std::size_t const views = info.frames_of(FrameType::kProjection).size();
  bool const usable = numbers.size() >= kEach * views && views <= kMostViews;
  if (!usable) {
    info.notes.push_back(fmt::format(
        "the recorded vectors are not used: there are {} for {} projections, and the most is {}",
        numbers.size() / kEach, views, kMostViews));
  }
  numbers.resize(kEach * views);
  std::erase_if(info.settings, [](auto const& setting) { return setting.first == "vectors"; });
  if (usable) info.settings.emplace_back("vectors", fmt::format("[{}]", fmt::join(numbers, ",")));
}

ScanContents read_layout(hdf5::Id file, ScanOptions const& options) {
  std::vector readers{read_data_exchange, read_nxtomo, read_cil, read_named_datasets};
  if (!options.entry.empty()) readers = {read_nxtomo};
  if (!options.projection_dataset.empty()) readers = {read_named_datasets};
  for (auto const read : readers) {
    if (std::optional<ScanContents> scan = read(file, options)) {
      read_recorded_settings(file, scan->info);
      use_recorded_references(file, options.for_series, *scan);
      read_recorded_vectors(file, scan->info);
      return std::move(*scan);
    }
  }
  std::vector<std::string> const flags = propose_dataset_flags(survey_datasets(file));
  throw UnknownLayout(fmt::format(
      "it is neither Data Exchange (it has no /exchange/data) nor NXtomo (no group has that "
      "definition); its top level holds [{:.400}]; name its datasets, {}",
      fmt::format("{}", fmt::join(hdf5::members(file), ", ")),
      flags.empty() ? "beginning with --projection-dataset"
                    : fmt::format("perhaps with {}", fmt::join(flags, " "))));
}

/// Where a file of no known layout has its images, if that is only one dataset.
std::string lone_images(hdf5::Id file, FrameType type) {
  std::vector<std::string> paths;
  for (DatasetSummary const& dataset : survey_datasets(file)) {
    // Text is often stored as one long row of bytes.
    if (dataset.shape.size() > 2 || (dataset.shape.size() == 2 && dataset.shape[0] > 1)) {
      paths.push_back(dataset.path);
    }
  }
  if (paths.size() == 1) return paths.front();
  fail(ErrorCode::kInvalidArgument,
       "its layout is not known, and it has images in [{:.400}]: name the {} with --{}-dataset",
       fmt::format("{}", fmt::join(paths, ", ")), plural_name(type), name_of(type));
}

ScanContents read_hdf5_references(hdf5::Id file, std::string const& dataset, FrameType type,
                                  ScanOptions const& options, FrameFormat const& format) {
  ScanContents references;
  auto const add = [&](hdf5::Handle images) {
    references.add_all(type, open_references(std::move(images), options, format));
  };
  add(dataset.empty() ? hdf5::open_linked_dataset(file, exchange_dataset(type))
                      : open_named_dataset(file, dataset));
  if (!references.places.empty() || !dataset.empty()) return references;
  ScanContents scan;
  try {
    bool const level = has_level_axis(parse_axes(options.axes).value_or(""));
    scan = read_layout(file, {.angle_step_deg = 1, .axes = level ? "theta:x:y" : ""});
  } catch (UnknownLayout const&) {
    std::string const path = lone_images(file, type);
    references.info.notes.push_back(fmt::format("taking {} as the {}", path, plural_name(type)));
    add(open_named_dataset(file, path));
    return references;
  }
  std::vector<int> frames = scan.info.frames_of(type);
  if (frames.empty() && scan.info.frames_of(FrameType::kProjection).size() == scan.places.size()) {
    frames = scan.info.frames_of(FrameType::kProjection);
    references.info.notes.push_back(
        fmt::format("the file of {0} labels no frame so: taking all {1} as {0}", plural_name(type),
                    frames.size()));
  }
  for (int const i : frames) references.add({type}, scan.places[i]);
  return references;
}

/// Puts `references` first, and leaves out the scan's own of that type.
void replace_references(ScanContents& scan, ScanContents references, FrameType type) {
  for (std::size_t i = 0; i < scan.places.size(); ++i) {
    if (scan.info.frames[i].type == type) continue;
    references.add(scan.info.frames[i], scan.places[i]);
  }
  scan.info.frames = std::move(references.info.frames);
  scan.places = std::move(references.places);
  for (std::string& note : references.info.notes) scan.info.notes.push_back(std::move(note));
}

}  // namespace

ScanContents read_reference_contents(ReferenceSource const& source, FrameType type,
                                     ScanOptions const& options, FrameFormat const& format) {
  return naming_file(source.file, [&] {
    ScanContents references;
    if (!names_images(source.file)) {
      hdf5::Lock const lock;
      references = read_hdf5_references(hdf5::open_file(source.file).id(), source.dataset, type,
                                        options, format);
    } else if (source.dataset.empty()) {
      references = read_image_references(source.file, type, parse_axes(options.axes).value_or(""));
    } else {
      fail(ErrorCode::kInvalidArgument, "TIFFs have no dataset {}", source.dataset);
    }
    if (references.places.empty()) {
      fail(ErrorCode::kInvalidArgument, "it holds no {}", plural_name(type));
    }
    return references;
  });
}

ScanContents read_scan_contents(fs::path const& path, ScanOptions const& options) {
  bool const tiffs = names_images(path);
  require_consistent(options, tiffs);
  ScanContents scan = naming_file(path, [&] {
    if (tiffs) return read_image_scan(path, options);
    hdf5::Lock const lock;
    return read_layout(hdf5::open_file(path).id(), options);  // The datasets keep the file open.
  });
  std::vector<int> const views = scan.info.frames_of(FrameType::kProjection);
  FrameFormat const format =
      views.empty() ? FrameFormat{} : scan.places[views[0]].stack->info.format;
  for (FrameType const type : {FrameType::kFlat, FrameType::kDark}) {
    ReferenceSource source = options.references(type);
    if (!source.given()) continue;
    if (source.file.empty()) source.file = path;
    replace_references(scan, read_reference_contents(source, type, options, format), type);
  }
  return scan;
}

}  // namespace halfturn
