#include <algorithm>
#include <array>

#include "pipeline/io/hdf5/hdf5_checks.h"
#include "pipeline/io/scans/layouts.h"

namespace halfturn {
namespace {

struct Names {
  std::string layout;
  std::string projections;
  std::string angles;
  std::string keys;
  std::string flats;
  std::string darks;
};

std::optional<Names> known_names(hdf5::Id file) {
  std::array const known{
      Names{"Diamond DIAD", "/entry/imaging/data", "/entry/imaging/gts_theta_value",
            "/entry/instrument/imaging/image_key"},
      Names{"NSLS-II FXI", "/img_tomo", "/angle", "", "/img_bkg", "/img_dark"}};
  for (Names const& names : known) {
    if (hdf5::try_open_dataset(file, names.angles) &&
        hdf5::open_linked_dataset(file, names.projections)) {
      return names;
    }
  }
  return std::nullopt;
}

}  // namespace

std::optional<ScanContents> read_named_datasets(hdf5::Id file, ScanOptions const& options) {
  std::optional<Names> const names = options.projection_dataset.empty()
                                         ? known_names(file)
                                         : Names{"named datasets", options.projection_dataset};
  if (!names) return std::nullopt;
  ScanContents scan;
  scan.info.layout = names->layout;
  auto const opener = [&](std::string const& path) -> std::function<hdf5::Handle()> {
    if (path.empty()) return {};
    return [file, path] { return hdf5::open_linked_dataset(file, path); };
  };
  Stack const stack =
      open_projections(open_named_dataset(file, names->projections), options, scan.info.notes);
  for (auto const& [type, path] :
       {std::pair{FrameType::kDark, names->darks}, std::pair{FrameType::kFlat, names->flats}}) {
    if (!stack || path.empty() || options.references(type).given()) continue;
    scan.add_all(
        type, open_references(hdf5::open_linked_dataset(file, path), options, stack->info.format));
  }
  add_hdf5_series(file, stack, {opener(names->keys), opener(names->angles)}, options, scan);
  return scan;
}

}  // namespace halfturn
