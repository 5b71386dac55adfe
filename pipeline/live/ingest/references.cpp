#include "pipeline/live/ingest/references.h"

#include <algorithm>
#include <utility>

#include "pipeline/cluster/link/meeting.h"
#include "pipeline/core/error.h"

namespace halfturn {
namespace {

/// Bounds the memory that series of flats within one window take.
constexpr std::size_t kMostKeptSeries = 16;
/// A frame is screened against this many of its series.
constexpr std::ptrdiff_t kMostLooks = 32;

void note_after(FlatPlace& place, std::uint64_t projection) {
  if (place.last_before >= projection) return;
  place.first_after = std::min(place.first_after.value_or(projection), projection);
}

}  // namespace

bool BeamLevels::shows_no_beam(float transmission, float brightest) {
  constexpr float kDarkOfFlat = 0.003f;
  constexpr float kDarkOfBrightest = 0.05f;
  return transmission < std::max(kDarkOfFlat, kDarkOfBrightest * brightest);
}

References::References(std::vector<Band> bands, std::vector<Queue*> queues)
    : bands_(std::move(bands)), queues_(std::move(queues)) {
  for (Series& series : series_) {
    for (Band const& band : bands_) {
      FrameFormat const raw = band.own_format();
      series.means.push_back({ReferenceMean(*band.backend, raw.rows, raw.columns, false),
                              ReferenceMean(*band.backend, raw.rows, raw.columns, true)});
    }
  }
}

std::size_t References::device_bytes(FrameFormat const& raw) {
  return 4 * ReferenceMean::device_bytes(raw.rows, raw.columns) +
         2 * Calibration::device_bytes(raw.rows, raw.columns);
}

void References::add(FrameType type, std::uint64_t series_index, Slot const& raw,
                     FrameLook const& look, WallTime time) {
  auto& [flats, darks] = series_;
  Series& series = type == FrameType::kDark ? darks : flats;
  if (std::exchange(series.index, series_index) != series_index) {
    if (type == FrameType::kFlat) {
      latest_place_ = {last_projection_};
      view_before_flats_ = view_;
    }
    series.frames = series.left_out = 0;
    series.looks.clear();
    series.unused.clear();
  }
  if (std::ssize(series.looks) == kMostLooks) {  // One that is not in use goes first.
    auto const place =
        (std::ranges::find(series.unused, true) - series.unused.begin()) % kMostLooks;
    series.looks.erase(series.looks.begin() + place);
    series.unused.erase(series.unused.begin() + place);
  }
  series.looks.push_back(look);
  LeftOut const wanting =
      type == FrameType::kFlat
          ? screen_flats(series.looks, darks.look())
          : screen_darks(series.looks,
                         flats.frames > 0 ? std::optional(flats.look().level) : std::nullopt);
  series.time = time;
  changed_ = true;
  if (wanting.back()) {
    series.unused.push_back(true);
    ++series.left_out;
    return;
  }
  // A running mean cannot give a frame back, so it begins again.
  for (std::size_t i = 0; i < series.unused.size(); ++i) {
    if (!wanting[i] || series.unused[i]) continue;
    series.left_out += std::exchange(series.frames, 0);
    series.unused.assign(series.unused.size(), true);
  }
  series.unused.push_back(false);
  for (std::size_t band = 0; band < bands_.size(); ++band) {
    for (ReferenceMean& mean : series.means[band]) {
      if (series.frames == 0) mean.clear();
      mean.add(*queues_[band], bands_[band].own_format().frame_in(raw[band].data()));
    }
  }
  ++series.frames;
}

void References::begin_scan() {
  while (history_.size() > 1) forget_oldest();
  std::ranges::fill(places_, FlatPlace{});
  latest_place_ = {};
  last_projection_.reset();
  view_.reset();
  check_.forget_views();
}

void References::note_projection(std::uint64_t number, FrameLook const& look) {
  bool const first = !view_;
  if (first || !BeamLevels::shows_no_beam(levels().transmission(look.level),
                                          levels().transmission(view_->level))) {
    view_ = look;
    check_.add(look);
  }
  // Flats that seemed to lack the beam may be those of a scan with less light.
  changed_ |= first && fault_ == Fault::kNoBeam && fault_of_flats() == Fault::kNone;
  last_projection_ = std::max(last_projection_.value_or(number), number);
  note_after(latest_place_, number);
  for (FlatPlace& place : places_) note_after(place, number);
}

void References::keep_from(std::uint64_t oldest) {
  while (places_.size() > 1 && places_[1].last_before < oldest) forget_oldest();
}

void References::forget_oldest() {
  history_.erase(history_.begin());
  places_.erase(places_.begin());
}

References::Around References::calibrations_around(std::uint64_t projection) const {
  if (places_.empty()) return {};
  auto const [earlier, later, share] = flats_around(places_, projection);
  return {history_[earlier], later != earlier ? history_[later] : nullptr, share};
}

Calibrations References::masked(std::vector<Calibration> const& calibrations,
                                PixelMask const& mask) const {
  std::vector<Calibration> made;
  made.reserve(bands_.size());
  for (std::size_t band = 0; band < bands_.size(); ++band) {
    made.push_back(calibrations[band].masked(*bands_[band].backend, *queues_[band], mask,
                                             bands_[band].rows.own.first));
  }
  return std::make_shared<std::vector<Calibration> const>(std::move(made));
}

References::Fault References::fault_of_flats() const {
  auto const& [flats, darks] = series_;
  if (!usable() || flats.index == flat_series_) return Fault::kNone;
  FrameLook const flat = flats.look();
  if (flats_lost_beam(flat, flat_, darks.look(), view_)) return Fault::kNoBeam;
  return view_before_flats_ && flats_hold_sample(flat, flat_, dark_, *view_before_flats_)
             ? Fault::kSample
             : Fault::kNone;
}

bool References::calibrate(Settings const& settings, std::uint64_t number,
                           cluster::Meeting const& ranks) {
  auto const& [flats, darks] = series_;
  if (flats.frames == 0) return false;
  // Only the last series is kept in case `flat-linear` is switched on: the memory plan has room for
  // it.
  while (history_.size() >= (settings.flat_linear ? kMostKeptSeries : 2) &&
         places_.back().last_before != latest_place_.last_before) {
    forget_oldest();
  }
  bool const remasks = mask_ != settings.masked_pixels && usable();
  if (remasks) {
    std::vector<Calibrations> remasked;
    ranks.together([&] {
      for (auto const& kept : history_) remasked.push_back(masked(*kept, settings.masked_pixels));
    });
    history_ = std::move(remasked);
    calibrations_ = history_.back();
    status_.number = number;
  }
  mask_ = settings.masked_pixels;

  Calibrations fresh;
  std::int64_t bad = 0;
  std::int64_t pixels = 0;
  ranks.together([&] {
    std::vector<Calibration> made;
    for (std::size_t band = 0; band < bands_.size(); ++band) {
      made.emplace_back(*bands_[band].backend, *queues_[band],
                        &series_[1].means[band][settings.marker_pixels],
                        series_[0].means[band][settings.marker_pixels]);
      bad += made.back().bad_pixels();
      pixels += std::int64_t{made.back().rows()} * made.back().columns();
    }
    fresh = mask_.boxes.empty() ? std::make_shared<std::vector<Calibration> const>(std::move(made))
                                : masked(made, mask_);
  });
  bad = ranks.combine(bad, std::plus());
  pixels = ranks.combine(pixels, std::plus());
  changed_ = false;

  try {
    require_usable_references(bad, pixels);
  } catch (Error const& error) {
    refusal_ = error.what();
    fault_ = Fault::kNone;
    return remasks;
  }
  fault_ = fault_of_flats();
  if (fault_ != Fault::kNone) {
    refusal_ =
        fault_ == Fault::kNoBeam
            ? "the new flats have next to no light. Was the beam lost? Take new flats"
            : "the new flats look like the last projection. Was the sample left in? Take new flats";
    return remasks;
  }
  refusal_.clear();
  if (places_.empty() || places_.back().last_before != latest_place_.last_before) {
    history_.emplace_back();
    places_.push_back(latest_place_);
  }
  calibrations_ = history_.back() = std::move(fresh);
  status_ = {number, darks.frames, flats.frames, bad, 0, flats.time};
  in_use_ = {
      {{darks.index, darks.frames + darks.left_out}, {flats.index, flats.frames + flats.left_out}}};
  dark_ = darks.look();
  flat_ = flats.look();
  flat_series_ = flats.index;
  check_ = {dark_, flat_};
  if (view_) check_.add(*view_);
  return true;
}

std::vector<std::string> References::doubts() const {
  std::vector<std::string> found = check_.doubts();
  if (fault_ == Fault::kSample)
    found.emplace_back("the flats in use are not the latest, which seem to hold the sample");
  return found;
}

std::string References::left_out() const {
  auto const& [flats, darks] = series_;
  if (flats.left_out + darks.left_out == 0) return {};
  return fmt::format(
      "left out {} of the latest {} darks and {} of the latest {} flats: some are unlike the rest",
      darks.left_out, darks.left_out + darks.frames, flats.left_out, flats.left_out + flats.frames);
}

std::string References::problem() const {
  if (!refusal_.empty() || usable()) return refusal_;
  return fmt::format("waiting for references: {} darks and {} flats have come", series_[1].frames,
                     series_[0].frames);
}

}  // namespace halfturn
