#include "pipeline/live/window_state.h"

#include "pipeline/live/ranks/errands.h"
#include "pipeline/live/results/stripe_stage.h"
#include "pipeline/settings/resolve_geometry.h"

namespace halfturn {
namespace {

/// As if the views that are left out had been lost.
ArcWeights weigh(ViewWeighting const& weighting, std::vector<Pose> const& poses,
                 LeftOut const& left_out) {
  std::vector<double> angles;
  angles.reserve(poses.size());
  for (std::size_t i = 0; i < poses.size(); ++i) {
    if (!left_out[i]) angles.push_back(poses[i].angle_rad);
  }
  ArcWeights const kept = weighting.weigh(angles);
  ArcWeights all{std::vector<double>(poses.size()), kept.coverage};
  for (std::size_t i = 0, next = 0; i < poses.size(); ++i) {
    if (!left_out[i]) all.weights_rad[i] = kept.weights_rad[next++];
  }
  return all;
}

std::vector<std::string> doubts_in_force(FrameSet const& window) {
  Settings const& settings = window.layout->revision->settings;
  return settings.flat_correction && settings.minus_log ? window.doubts
                                                        : std::vector<std::string>{};
}

std::vector<StagePlace> places_of(FrameSet const& set) {
  std::vector<StagePlace> places(set.frames.size());
  std::ranges::transform(set.frames, places.begin(), &HeldFrame::place);
  return places;
}

}  // namespace

void note_axis_doubt(Provenance& provenance) {
  Revision const& revision = *provenance.revision;
  if (provenance.axis_unsettled) provenance.doubts.pop_back();
  provenance.axis_unsettled =
      revision.settings.finds_axis() && revision.axis_scan != provenance.scan;
  if (!provenance.axis_unsettled) return;
  provenance.doubts.push_back(fmt::format(
      "the rotation axis is not settled: this scan's views have not borne out column {}",
      provenance.rotation_axis));
}

void FrameSet::take_references(References const& references) {
  calibration = references.status();
  levels = references.levels();
  dark = references.dark();
  doubts = references.doubts();
  calibrations = references.calibrations();
}

Provenance FrameSet::provenance() const {
  Provenance result{.half_turn = half_turn,
                    .scan = scan,
                    .first_frame = frames.front().number,
                    .last_frame = frames.back().number,
                    .views = static_cast<int>(frames.size()),
                    .missing_frames = missing,
                    .first_angle_deg = frames.front().angle_deg,
                    .last_angle_deg = frames.back().angle_deg,
                    .revision = layout->revision,
                    .calibration = calibration.number,
                    .darks = calibration.darks,
                    .flats = calibration.flats,
                    .first_frame_time = frames.front().time,
                    .last_frame_time = frames.back().time,
                    .made_time = std::chrono::system_clock::now()};
  if (layout->resolved) {
    result.rotation_axis = layout->resolved->beam.axis_column;
    result.unit = layout->resolved->unit;
    result.voxel_size_um = layout->resolved->voxel_size_um;
  }
  return result;
}

std::vector<Pose> FrameSet::poses() const {
  std::vector<Pose> result;
  result.reserve(frames.size());
  for (HeldFrame const& frame : frames) {
    result.push_back(
        pose_of(layout->revision->settings, frame.number, frame.angle_deg, frame.pixels.vectors));
  }
  return result;
}

LeftOut FrameSet::beamless() const {
  if (!layout || !layout->revision->settings.minus_log) return LeftOut(frames.size());
  std::vector<float> seen;
  seen.reserve(frames.size());
  for (HeldFrame const& frame : frames) seen.push_back(frame.pixels.level);
  return screen_views(seen, layout->revision->settings.flat_correction ? dark : FrameLook{});
}

std::vector<std::string> FrameSet::warnings() const {
  if (!layout) return {};
  std::vector<std::string> found = doubts_in_force(*this);
  if (auto const count = std::ranges::count(beamless(), true); count > 0) {
    found.push_back(fmt::format("{} of the window's {} views saw no beam, and are left out", count,
                                frames.size()));
  }
  return found;
}

double FrameSet::coverage() const {
  ViewWeighting const weighting =
      layout && layout->resolved ? layout->resolved->weighting : ViewWeighting{};
  return weigh(weighting, poses(), beamless()).coverage;
}

bool FrameSet::tall() const {
  return !frames.empty() && layout->resolved &&
         is_tall(layout->revision->settings, places_of(*this));
}

std::vector<HelixView> FrameSet::tall_views() const {
  if (!tall()) return {};
  require_tall_geometry(layout->revision->settings);
  std::vector<HelixView> views = helix_views(layout->revision->settings, places_of(*this));
  LeftOut const left_out = beamless();
  for (std::size_t i = 0; i < views.size(); ++i) {
    double const angle = to_radians(std::fmod(frames[i].angle_deg, 360));
    views[i].used = !left_out[i] && !layout->resolved->weighting.blocks(angle);
  }
  return views;
}

std::optional<Helix> FrameSet::helix() const {
  std::vector<HelixView> const views = tall_views();
  if (views.empty()) return std::nullopt;
  return survey_helix(views, layout->resolved->filter.sampling,
                      layout->resolved->weighting.whole_turn);
}

std::shared_ptr<Snapshot const> FrameSet::snapshot(std::optional<Helix> const& helix) const {
  std::vector<Pose> const posed = poses();
  LeftOut const left_out = beamless();
  ArcWeights const arcs = weigh(layout->resolved->weighting, posed, left_out);
  auto result = std::make_shared<Snapshot>(Snapshot{*layout->resolved, provenance()});
  result->provenance.coverage = arcs.coverage;
  std::vector<HelixView> heights;
  if (helix && helix->slices > 0) {
    heights = tall_views();
    resolve_helix(*helix, result->resolved);
    result->provenance.coverage = helix->coverage;
    result->provenance.first_slice = helix->first_slice;
  }
  result->provenance.views_left_out = static_cast<int>(std::ranges::count(left_out, true));
  result->provenance.doubts = doubts_in_force(*this);
  result->provenance.references_doubtful = !result->provenance.doubts.empty();
  note_axis_doubt(result->provenance);
  result->unfinished = layout->stripes;
  result->on_ranks = layout->on_ranks();
  result->slots.reserve(frames.size());
  result->transmissions.reserve(frames.size());
  FrameCorrections const& corrections = result->resolved.filter.corrections;
  BeamLevels const beam = corrections.flat_correction ? levels : BeamLevels{0, 1};
  for (HeldFrame const& frame : frames) {
    result->slots.push_back(frame.pixels.filtered);
    result->transmissions.push_back(corrections.minus_log ? beam.transmission(frame.pixels.level)
                                                          : 1);
  }
  for (std::size_t index = 0; index < layout->bands.size(); ++index) {
    Band const& band = layout->bands[index];
    if (!layout->in_snapshots(band)) continue;
    FilteredViews input{result->resolved.beam, band.filter.precision, {}, helix};
    input.beam.sampling = band.filter.view_sampling();
    input.views.reserve(frames.size());
    for (std::size_t i = 0; i < frames.size(); ++i) {
      input.views.push_back({(*frames[i].pixels.filtered)[index].data(), posed[i].angle_rad,
                             arcs.weights_rad[i], posed[i].vectors,
                             heights.empty() ? 0 : heights[i].height});
    }
    result->shards.push_back({band.backend, std::move(input)});
  }
  return result;
}

FrameSet const& WindowState::window() const {
  std::call_once(joined_, [&] { window_.frames = frames_.joined(); });
  return window_;
}

std::shared_ptr<Snapshot const> WindowState::snapshot() const {
  if (refusal || !twin()) return own_snapshot();
  std::scoped_lock const lock(twin_mutex_);
  if (!with_twin_) {
    with_twin_ = make_on_all_ranks(twin(), errands::kWindowSnapshot,
                                   [&](auto const& /*ranks*/) { return own_snapshot(); });
  }
  return with_twin_;
}

std::shared_ptr<Snapshot const> WindowState::own_snapshot() const {
  if (refusal) throw Error(*refusal);
  std::scoped_lock const lock(mutex_);
  if (!snapshot_) snapshot_ = finished(window().snapshot());
  return snapshot_;
}

}  // namespace halfturn
