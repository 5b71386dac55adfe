#include "pipeline/io/folders/series_roles.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"
#include "pipeline/io/folders/image_files.h"
#include "pipeline/io/folders/thumbnail.h"
#include "pipeline/io/scans/frame_stack.h"

namespace halfturn {
namespace {

namespace fs = std::filesystem;

/// What a few of a series' frames show.
struct Glance {
  std::size_t frames = 0;  ///< As if every file had as many as the first.
  FrameFormat format;
  std::vector<Thumbnail> views;  ///< None where the files cannot be read.
  bool turns = false;  ///< The picture changes, as a sample's does and references' do not.
  std::string failure;

  bool fits(Glance const& other) const {
    return !views.empty() && !other.views.empty() && format.rows == other.format.rows &&
           format.columns == other.format.columns;
  }
};

Glance glance_at(fs::path const& folder, FileSeries const& series) {
  Glance glance{.frames = series.files.size()};
  try {
    std::vector<TiffPage> const first = read_image_pages(folder / series.files.front());
    glance.frames *= first.size();
    glance.format = first.front().format;
    // Neither end, where the beam may be off, nor views that mirror each other.
    for (std::size_t const percent : {10, 33, 71}) {
      std::size_t const frame = glance.frames * percent / 100;
      std::vector<TiffPage> const pages =
          frame < first.size() ? first
                               : read_image_pages(folder / series.files[frame / first.size()]);
      TiffPage const& page = pages[frame % first.size() % pages.size()];
      if (page.format.rows != glance.format.rows || page.format.columns != glance.format.columns) {
        continue;
      }
      glance.views.emplace_back(page);
      glance.turns = glance.turns || glance.views.back().shows_other_than(glance.views.front());
      if (glance.frames == 1) break;
    }
  } catch (Error const& error) {
    glance.failure = error.what();  // It is thrown again if the series turns out to be needed.
  }
  return glance;
}

bool is_result(FileSeries const& series) {
  return mentions(lower_case(series.name), {"rec", "recon", "reconstruction", "slice", "slices"});
}

/// How likely it is to be the projections: most of all a long series of a sample that turns.
double weight_of(FileSeries const& series, Glance const& glance,
                 std::vector<FileSeries> const& all) {
  auto weight = static_cast<double>(glance.frames);
  if (!glance.turns && glance.failure.empty()) weight /= 8;
  // A sample may be called darkwood, and its flats darkwood_flat.
  std::string const stem = series.name.substr(0, series.name.find_first_of("*."));
  auto const is_its_references = [&](FileSeries const& other) {
    return other.name.starts_with(stem) && reference_type(other.name, series.name);
  };
  if (reference_type(series.name) && std::ranges::none_of(all, is_its_references))
    weight *= glance.turns ? 1.0 / 8 : 0;
  return is_result(series) ? weight / 1e6 : weight;
}

/// Far below the open beam, and nowhere above the projections.
bool looks_dark(Thumbnail const& frame, std::vector<Thumbnail> const& views) {
  return std::ranges::all_of(views, [&](Thumbnail const& view) {
    return frame.quantile(0.95) < 0.25 * view.quantile(0.95) &&
           frame.quantile(0.5) < 1.1 * view.quantile(0.02);
  });
}

/// Brighter than the projections, nowhere much darker, and without the sample's edges.
bool looks_flat(Thumbnail const& frame, std::vector<Thumbnail> const& views) {
  return std::ranges::all_of(views, [&](Thumbnail const& view) {
    Thumbnail excess = frame;
    std::ranges::transform(frame.cells, view.cells, excess.cells.begin(), std::minus());
    return excess.mean() > 0.01 * view.mean() && excess.quantile(0.02) > -0.5 * excess.mean() &&
           frame.roughness() < 0.8 * view.roughness();
  });
}

/// Whether `other` has a number that `projections` lacks, within it or just beyond.
bool continues(FileSeries const& projections, FileSeries const& other) {
  std::vector<std::uint64_t> const& numbers = projections.numbers;
  if (numbers.empty() || other.numbers.empty()) return false;
  std::uint64_t const step = projections.step();
  return other.numbers.back() + step >= numbers.front() &&
         other.numbers.front() <= numbers.back() + step &&
         std::ranges::none_of(other.numbers, [&](std::uint64_t number) {
           return std::ranges::binary_search(numbers, number);
         });
}

class Folder {
 public:
  Folder(fs::path const& folder, std::vector<FileSeries> const& series, ScanOptions const& options)
      : options_(options) {
    std::vector<double> weights;
    for (FileSeries const& one : series) {
      roles_.push_back(
          {one, {}, mentions(lower_case(one.name), {"after", "post", "end", "flats2"})});
      glances_.push_back(glance_at(folder, one));
      weights.push_back(weight_of(one, glances_.back(), series));
    }
    main_ = std::ranges::max_element(weights) - weights.begin();
    if (weights[main_] == 0) {
      fail(ErrorCode::kInvalidArgument,
           "it seems to hold only darks and flats, such as {}: name the projections with a pattern "
           "in quotes",
           series.front().name);
    }
    roles_[main_].type = FrameType::kProjection;
  }

  std::vector<SeriesRole> assign() {
    for (std::size_t const i : unplaced()) place_by_name(i);
    for (FrameType const type : {FrameType::kDark, FrameType::kFlat}) {
      if (!lacks(type)) continue;
      for (std::size_t const i : unplaced()) place_by_look(i, type);
    }
    for (std::size_t const i : unplaced()) require_needless(i);
    return roles_;
  }

 private:
  FileSeries const& projections() const { return roles_[main_].series; }

  std::vector<std::size_t> unplaced() const {
    std::vector<std::size_t> found;
    for (std::size_t i = 0; i < roles_.size(); ++i) {
      bool const result = is_result(roles_[i].series) && !is_result(projections());
      if (!roles_[i].type && !result) found.push_back(i);
    }
    return found;
  }

  bool lacks(FrameType type) const {
    return !options_.references(type).given() && !options_.frame_counts &&
           std::ranges::count(roles_, std::optional(type), &SeriesRole::type) == 0;
  }

  bool looks_like(std::size_t i, FrameType type) const {
    Glance const& glance = glances_[i];
    if (!glance.fits(glances_[main_])) return false;
    auto const looks = type == FrameType::kDark ? looks_dark : looks_flat;
    return std::ranges::all_of(
        glance.views, [&](Thumbnail const& frame) { return looks(frame, glances_[main_].views); });
  }

  /// In its size and its brightness.
  bool is_like_a_view(std::size_t i) const {
    if (!glances_[i].fits(glances_[main_])) return false;
    auto const [dimmest, brightest] =
        std::ranges::minmax(glances_[main_].views, {}, &Thumbnail::mean);
    double const level = glances_[i].views.front().mean();
    return level > 0.9 * dimmest.mean() && level < 1.01 * brightest.mean();
  }

  void place_by_name(std::size_t i) {
    SeriesRole& role = roles_[i];
    if (glances_[i].turns && glances_[i].frames > glances_[main_].frames && is_like_a_view(i))
      return;
    role.type = reference_type(role.series.name, projections().name);
    if (!role.type) {
      // The sample's name may hold the very word that marks its references.
      auto const alone = reference_type(role.series.name);
      if (alone && looks_like(i, *alone)) role.type = alone;
    } else if (mentions(lower_case(role.series.name), {"bg"}) && looks_like(i, FrameType::kDark)) {
      role.type = FrameType::kDark;  // Some call the darks the background, and some the flats.
    }
  }

  void place_by_look(std::size_t i, FrameType type) {
    if (!looks_like(i, type)) return;
    roles_[i].type = type;
    roles_[i].reason = type == FrameType::kDark ? "its frames show no beam"
                                                : "its frames show the beam without the sample";
  }

  void require_needless(std::size_t i) {
    FileSeries const& series = roles_[i].series;
    Glance const& glance = glances_[i];
    Glance const& main = glances_[main_];
    roles_[i].reason = glance.failure;
    if (looks_like(i, FrameType::kDark) || looks_like(i, FrameType::kFlat)) return;
    if (2 * glance.frames > main.frames && (glance.failure.empty() || glance.frames > 1)) {
      fail(ErrorCode::kInvalidArgument,
           "either {} or {} could be the projections, or it holds several scans: name those of one "
           "with a pattern in quotes, and the references with --flat-file-name and "
           "--dark-file-name",
           projections().name, series.name);
    }
    if (!glance.fits(main)) return;
    if (continues(projections(), series)) {
      fail(ErrorCode::kInvalidArgument,
           "{} has numbers that the projections, {}, lack: rename its files if they are views of "
           "this scan, and else move them away",
           series.name, projections().name);
    }
    if (is_like_a_view(i)) return;
    bool const dimmer = glance.views.front().mean() < main.views.front().mean();
    for (FrameType const type : {FrameType::kFlat, FrameType::kDark}) {
      if (!lacks(type) || (type == FrameType::kDark && !dimmer)) continue;
      fail(
          ErrorCode::kInvalidArgument,
          "it has no {0}, unless {1} are: if so give them with --{2}-file-name, and else move them "
          "away",
          plural_name(type), series.name, name_of(type));
    }
  }

  ScanOptions const& options_;
  std::vector<SeriesRole> roles_;
  std::vector<Glance> glances_;
  std::size_t main_ = 0;  ///< The projections.
};

/// Whether neighbours in `files` are far more alike than others are, as a scan's views would be.
bool is_in_order(fs::path const& folder, std::vector<fs::path> const& files) try {
  std::vector<Thumbnail> views;
  for (fs::path const& file : files) {
    std::vector<TiffPage> const pages = read_image_pages(folder / file);
    views.emplace_back(pages.front());
    if (pages.size() > 1 || views.back().cells.size() != views.front().cells.size()) return false;
  }
  double worst = 0;
  double far = 0;
  for (std::size_t i = 1; i < views.size(); ++i) {
    worst = std::max(worst, views[i].distance_to(views[i - 1]));
    far = std::max(far, views[i].distance_to(views.front()));
  }
  return worst < 0.5 * far;
} catch (Error const&) {
  return false;
}

void join_lettered(fs::path const& folder, std::vector<FileSeries>& series) {
  constexpr std::size_t kFewestViews = 12;
  std::map<std::pair<fs::path, std::size_t>, std::vector<fs::path>> alike;
  for (FileSeries const& one : series) {
    fs::path const& file = one.files.front();
    // Letters may happen to spell a short word for references, so only the long ones count.
    bool const named = reference_type(one.name, "dc df di ob bg io ff ref").has_value();
    if (one.files.size() > 1 || named) continue;
    alike[{file.parent_path(), file.native().size()}].push_back(file);
  }
  for (auto& [kind, files] : alike) {
    std::ranges::sort(files);
    if (files.size() < kFewestViews || !is_in_order(folder, files)) continue;
    std::erase_if(series, [&all = files](FileSeries const& one) {
      return std::ranges::binary_search(all, one.files.front());
    });
    std::string const& first = files.front().native();
    auto const differs = std::ranges::mismatch(first, files.back().native()).in1;
    series.push_back(
        {std::string(first.begin(), differs) + "*" + files.front().extension().native(), files});
  }
}

/// Whether `first` can be the part before `second`: every part but the last is full.
bool is_earlier_part(fs::path const& first, fs::path const& second, bool last) try {
  std::vector<TiffPage> const before = read_image_pages(first);
  std::vector<TiffPage> const after = read_image_pages(second);
  return before.front().format == after.front().format &&
         (before.size() == after.size() ||
          (before.size() > after.size() && (last || after.size() > 1)));
} catch (Error const&) {
  return false;
}

}  // namespace

std::optional<FrameType> reference_type(std::string const& name, std::string const& common) {
  std::string const text = lower_case(name);
  std::string const usual = lower_case(common);
  auto const has = [&](std::initializer_list<std::string_view> words,
                       std::initializer_list<std::string_view> parts) {
    auto const count = [](std::string const& in, std::string_view part) {
      int found = 0;
      for (auto at = in.find(part); at != std::string::npos; at = in.find(part, at + 1)) ++found;
      return found;
    };
    return std::ranges::any_of(
               words,
               [&](auto word) { return mentions(text, {word}) && !mentions(usual, {word}); }) ||
           std::ranges::any_of(parts,
                               [&](auto part) { return count(text, part) > count(usual, part); });
  };
  // PETRA III's P05 tells its series apart by the numbers of their folders.
  if (has({"dc", "df", "di"}, {"dark", "drk", "scan_0000/ccd/"})) return FrameType::kDark;
  if (has({"ob", "bg", "io", "ff", "ref", "refs", "reference", "references", "open"},
          {"flat", "white", "bright", "bak_", "openbeam", "scan_0001/ccd/"})) {
    return FrameType::kFlat;
  }
  return std::nullopt;
}

void join_series(fs::path const& folder, std::vector<FileSeries>& series) {
  for (auto lone = series.begin(); lone != series.end();) {
    fs::path const& file = lone->files.front();
    auto const rest = std::ranges::find_if(series, [&](FileSeries const& one) {
      return lone->files.size() == 1 && is_unnumbered_first(file, one) &&
             is_earlier_part(folder / file, folder / one.files.front(), one.files.size() == 1);
    });
    if (rest == series.end()) {
      ++lone;
      continue;
    }
    auto const differs = std::ranges::mismatch(file.native(), rest->files.front().native()).in1;
    rest->name = std::string(file.native().begin(), differs) + "*" + file.extension().native();
    rest->files.insert(rest->files.begin(), file);
    if (!rest->numbers.empty()) rest->numbers.insert(rest->numbers.begin(), rest->numbers[0] - 1);
    rest->angles_deg.clear();
    lone = series.erase(lone);
  }
  join_lettered(folder, series);
}

std::vector<SeriesRole> assign_roles(fs::path const& folder, std::vector<FileSeries> const& series,
                                     ScanOptions const& options) {
  if (series.size() == 1) return {{series.front(), FrameType::kProjection}};
  return Folder(folder, series, options).assign();
}

}  // namespace halfturn
