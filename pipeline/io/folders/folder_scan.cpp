#include "pipeline/io/folders/folder_scan.h"

#include <glob.h>

#include <algorithm>
#include <cmath>
#include <map>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"
#include "pipeline/io/folders/companions.h"
#include "pipeline/io/folders/image_files.h"
#include "pipeline/io/folders/series_roles.h"
#include "pipeline/io/scans/frame_series.h"
#include "pipeline/io/scans/stack_axes.h"
#include "pipeline/io/scans/stack_views.h"
#include "pipeline/io/tiff/tiff_stack.h"

namespace halfturn {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxFolderDepth = 3;
constexpr std::size_t kMaxFolderEntries = 1000000;

/// A frame for each page. One is empty where its file is lost.
using Pages = std::vector<std::optional<TiffPage>>;

bool is_pattern(fs::path const& where) {
  std::error_code ignored;
  return where.native().find_first_of("*?[") != std::string::npos && !fs::exists(where, ignored);
}

std::vector<fs::path> matches_of(fs::path const& pattern) {
  glob_t found{};
  std::unique_ptr<glob_t, decltype(&globfree)> const owner(&found, &globfree);
  if (glob(pattern.c_str(), 0, nullptr, &found) != 0) {
    fail(ErrorCode::kNotFound, "no file matches {}", pattern.string());
  }
  return {found.gl_pathv, found.gl_pathv + found.gl_pathc};
}

/// Relative to `folder`. Hidden files and unfinished outputs are passed over.
std::vector<fs::path> files_below(fs::path const& folder) {
  std::vector<fs::path> files;
  std::size_t entries = 0;
  try {
    for (fs::recursive_directory_iterator at(folder,
                                             fs::directory_options::follow_directory_symlink);
         at != fs::recursive_directory_iterator(); ++at) {
      std::string const name = at->path().filename();
      bool const hidden = name.starts_with('.') || name.ends_with(".partial");
      if (hidden || at.depth() == kMaxFolderDepth) at.disable_recursion_pending();
      if (++entries > kMaxFolderEntries) {
        fail(ErrorCode::kInvalidArgument, "it holds more than {} files", kMaxFolderEntries);
      }
      std::error_code ignored;
      if (hidden || at->is_directory(ignored)) continue;
      files.push_back(at->path().lexically_relative(folder));
    }
  } catch (fs::filesystem_error const& error) {
    fail(ErrorCode::kIo, "cannot list it: {}", error.what());
  }
  std::ranges::sort(files);
  return files;
}

/// The images that a folder, a pattern or one file's name stands for.
struct Listing {
  fs::path folder;  ///< What the names below are relative to. Empty unless a folder was named.
  std::vector<FileSeries> series;
  std::vector<fs::path> others;  ///< The folder's files that are not images.

  explicit Listing(fs::path const& where) {
    std::vector<fs::path> images;
    std::error_code ignored;
    if (fs::is_directory(where, ignored)) {
      folder = where;
      for (fs::path& file : files_below(where)) {
        (has_image_name(file) ? images : others).push_back(std::move(file));
      }
    } else {
      images = is_pattern(where) ? matches_of(where) : std::vector{where};
    }
    if (images.empty()) refuse_others();
    series = group_into_series(images);
    join_series(folder, series);
  }

  [[noreturn]] void refuse_others() const {
    std::map<fs::path, int> kinds;
    for (fs::path const& file : others) ++kinds[file.extension()];
    auto const most =
        std::ranges::max_element(kinds, {}, [](auto const& kind) { return kind.second; });
    fail(ErrorCode::kInvalidArgument,
         "the folder holds no TIFF or FITS files{}; for an HDF5 scan, name its file",
         most == kinds.end() ? ""
                             : fmt::format(", and its {} '{}' files are not read", most->second,
                                           most->first.string()));
  }

  /// Those at the top, and beside the files of `one`.
  std::vector<fs::path> others_near(FileSeries const& one) const {
    std::vector<fs::path> near;
    for (fs::path const& file : others) {
      if (!file.has_parent_path() || file.parent_path() == one.files.front().parent_path()) {
        near.push_back(folder / file);
      }
    }
    return near;
  }

  /// With `gaps`, each lost file keeps as many places as the first has pages, so that it moves no
  /// other's angle.
  Pages pages_of(FileSeries const& one, bool gaps) const {
    Pages pages;
    std::size_t each = 0;
    std::uint64_t const step = one.step();
    for (std::size_t i = 0; i < one.files.size(); ++i) {
      std::vector<TiffPage> const own = read_image_pages(folder / one.files[i]);
      if (i == 0) each = own.size();
      bool const counted = gaps && i > 0 && !one.numbers.empty();
      std::size_t const lost = counted ? (one.numbers[i] - one.numbers[i - 1]) / step - 1 : 0;
      if (pages.size() + lost * each + own.size() > kMaxFrames) {
        fail(ErrorCode::kInvalidArgument, "{} has more than {} frames", one.name, kMaxFrames);
      }
      // Parts may be named by their first frame, in which case none is lost.
      if (lost > 0 && one.numbers[i] - one.numbers[0] != pages.size()) {
        pages.resize(pages.size() + lost * each);
      }
      pages.insert(pages.end(), own.begin(), own.end());
    }
    return pages;
  }
};

/// Sets the exposure of the frames that were added to `scan` from `first` on.
void state_exposures(Pages const& pages, std::size_t first, ScanContents& scan) {
  for (ScanContents::Place& place : std::span(scan.places).subspan(first)) {
    place.exposure_s = pages[place.index] ? pages[place.index]->exposure_s : 0;
  }
}

void add_references(Listing const& listing, FileSeries const& series, FrameType type,
                    std::string const& axes, ScanContents& scan) {
  Pages const pages = listing.pages_of(series, /*gaps=*/false);
  Stack const stack = make_tiff_stack(pages);
  std::size_t const first = scan.places.size();
  scan.add_all(type, has_level_axis(axes) ? make_transposed_stack(stack) : stack);
  state_exposures(pages, first, scan);
}

void note_gaps(FileSeries const& series, std::vector<std::string>& notes) {
  std::vector<std::uint64_t> const& numbers = series.numbers;
  std::uint64_t const step = series.step();
  auto const gap = std::ranges::adjacent_find(
      numbers, [&](std::uint64_t one, std::uint64_t next) { return next - one > step; });
  notes.push_back(fmt::format("{} lacks {} of its numbers, the first being {}", series.name,
                              (numbers.back() - numbers.front()) / step + 1 - numbers.size(),
                              *gap + step));
}

/// As `parse_axes` gives them.
std::string axes_of(FileSeries const& series, Pages const& pages, ScanOptions const& options,
                    ScanInfo& info) {
  if (!options.axes.empty()) {
    std::string axes = given_axes(options.axes);
    if (axes == "ax" && pages.size() == 1) return "yax";
    if (axes == "ayx" || axes == "yax" || axes == "axy") return axes;
    fail(ErrorCode::kInvalidArgument,
         "--axes must be theta:y:x, y:theta:x or theta:x:y for images, not {}", options.axes);
  }
  bool const named =
      info.layout != "NumPy" && mentions(lower_case(fs::path(series.name).filename().native()),
                                         {"sino", "sinos", "sinogram", "sinograms"});
  if (pages.size() > 1 && !named) return "ayx";
  info.notes.emplace_back(
      "each image is taken as a sinogram, with a row for each angle; --axes theta:y:x says that "
      "it is a projection");
  return "yax";
}

/// For each of `pages`, where every file has one.
std::optional<StoredAngles> angles_in_names(FileSeries const& series, Pages const& pages,
                                            std::vector<std::string>& notes) {
  auto const present = std::ranges::count_if(pages, [](auto const& page) { return !!page; });
  if (std::ssize(series.angles_deg) != present) return std::nullopt;
  notes.push_back(fmt::format("taking the angles from the names of {}", series.name));
  StoredAngles angles{.unit = "degrees", .source = series.name};
  auto next = series.angles_deg.begin();
  for (auto const& page : pages) angles.values.push_back(page ? *next++ : std::nan(""));
  return angles;
}

void add_projections(Listing const& listing, FileSeries const& series, bool has_references,
                     ScanOptions options, ScanContents& scan) {
  std::vector<std::string>& notes = scan.info.notes;
  if (series.repeats) {
    fail(ErrorCode::kInvalidArgument,
         "two of the files {} have the same numbers, so their order is unknown", series.name);
  }
  scan.info.layout = image_format(listing.folder / series.files.front());
  Companions const beside =
      read_companions(listing.others_near(series), series.files.front(), options, scan.info);
  if (!beside.angle_table.empty()) options.angle_table = beside.angle_table;
  if (!options.frame_counts && !has_references) options.frame_counts = beside.counts;

  Pages const pages = listing.pages_of(series, /*gaps=*/true);
  if (!std::ranges::all_of(pages, [](auto const& page) { return !!page; }))
    note_gaps(series, notes);
  std::string const axes = axes_of(series, pages, options, scan.info);
  Stack stack = axes == "yax" ? make_sinogram_stack(pages) : make_tiff_stack(pages);
  if (axes == "axy") stack = make_transposed_stack(stack);
  int const frames = stack->info.frames;
  std::size_t const first = scan.places.size();
  add_series(
      stack,
      options.frame_counts ? counted_roles(*options.frame_counts, frames)
                           : FrameRoles(frames, FrameType::kProjection),
      [&] {
        return beside.angles || axes == "yax" ? beside.angles
                                              : angles_in_names(series, pages, notes);
      },
      options, scan);
  if (axes != "yax") state_exposures(pages, first, scan);
}

}  // namespace

bool names_images(fs::path const& where) {
  std::error_code ignored;
  return fs::is_directory(where, ignored) || is_pattern(where) || !image_format(where).empty();
}

ScanContents read_image_scan(fs::path const& where, ScanOptions const& options) {
  Listing const listing(where);
  if (listing.folder.empty() && listing.series.size() > 1) {
    fail(ErrorCode::kInvalidArgument,
         "it matches both {} and {}, which are not one series: the names of projections may differ "
         "only in the numbers that count them",
         listing.series[0].name, listing.series[1].name);
  }
  std::vector<SeriesRole> roles = assign_roles(listing.folder, listing.series, options);
  std::ranges::stable_sort(roles, {}, [](SeriesRole const& one) {
    return one.type == FrameType::kProjection ? 1 : 2 * static_cast<int>(one.after);
  });
  bool const has_references = std::ranges::any_of(
      roles, [](SeriesRole const& one) { return one.type && one.type != FrameType::kProjection; });
  ScanContents scan;
  std::vector<std::string>& notes = scan.info.notes;
  for (auto const& [series, type, after, reason] : roles) {
    std::string const why = reason.empty() ? "" : ": " + reason;
    if (!type) {
      notes.push_back(fmt::format("{} is left out{}", series.name, why));
    } else if (type == FrameType::kProjection) {
      if (roles.size() > 1)
        notes.push_back(fmt::format("taking {} as the projections", series.name));
      add_projections(listing, series, has_references, options, scan);
    } else if (!options.references(*type).given()) {
      notes.push_back(fmt::format("taking {} as {}{}", series.name, plural_name(*type), why));
      add_references(listing, series, *type, parse_axes(options.axes).value_or(""), scan);
    }
  }
  return scan;
}

ScanContents read_image_references(fs::path const& where, FrameType type, std::string const& axes) {
  Listing const listing(where);
  auto const of_type = [&](FileSeries const& one) { return reference_type(one.name) == type; };
  bool const choose = !listing.folder.empty() && std::ranges::any_of(listing.series, of_type);
  ScanContents references;
  for (FileSeries const& series : listing.series) {
    if (choose && !of_type(series)) continue;
    if (listing.series.size() > 1) {
      references.info.notes.push_back(
          fmt::format("taking {} as {}", series.name, plural_name(type)));
    }
    add_references(listing, series, type, axes, references);
  }
  return references;
}

}  // namespace halfturn
