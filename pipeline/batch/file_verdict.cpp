#include "pipeline/batch/file_verdict.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "pipeline/batch/file_geometry.h"
#include "pipeline/batch/file_screening.h"
#include "pipeline/batch/file_views.h"
#include "pipeline/batch/tall/tall_scan.h"
#include "pipeline/calibrate/judge/helix_judge.h"
#include "pipeline/io/scans/frame_selection.h"

namespace halfturn {
namespace {

/// Such as "3, 40-42", counting from 0 among `all`.
std::string places_among(std::span<int const> frames, std::span<int const> all) {
  constexpr std::size_t kMostShown = 8;
  auto const place = [&](std::size_t i) {
    return std::ranges::lower_bound(all, frames[i]) - all.begin();
  };
  std::vector<std::string> runs;
  for (std::size_t first = 0, last = 0; first < frames.size(); first = ++last) {
    if (runs.size() == kMostShown) return fmt::format("{} and more", fmt::join(runs, ", "));
    while (last + 1 < frames.size() && place(last + 1) == place(last) + 1) ++last;
    runs.push_back(first == last ? fmt::format("{}", place(first))
                                 : fmt::format("{}-{}", place(first), place(last)));
  }
  return fmt::format("{}", fmt::join(runs, ", "));
}

void report_left_out(ScanInfo const& scan, FileScreening const& screening, JudgedScan& judged) {
  auto const report = [&](std::vector<int> const& frames, FrameType type, std::string_view name,
                          std::string_view why) {
    if (frames.empty()) return;
    std::vector<int> const all = scan.frames_of(type);
    judged.notes.push_back(fmt::format("left out {} of {} {}, which {} (counted from 0: {})",
                                       frames.size(), all.size(), name, why,
                                       places_among(frames, all)));
    judged.job.attributes.emplace_back(fmt::format("{}_left_out", name), std::ssize(frames));
  };
  report(screening.darks, FrameType::kDark, "darks", "saw light or were never written");
  report(screening.flats, FrameType::kFlat, "flats",
         "are far dimmer or brighter than the rest, or show something else");
  bool const light = judged.job.settings.minus_log;
  report(light ? screening.beamless : screening.unwritten, FrameType::kProjection, "views",
         "saw no beam or were never written");
  if (!light || screening.doubts.empty()) return;
  judged.notes.insert(judged.notes.end(), screening.doubts.begin(), screening.doubts.end());
  judged.job.attributes.emplace_back("doubts",
                                     fmt::format("{}", fmt::join(screening.doubts, "; ")));
}

/// A recording has the settings that were in use, and another program's conventions are its own.
bool states_all(ScanInfo const& scan, FileJob const& job) {
  return !scan.settings.empty() || job.conventions;
}

bool values_are_open(ScanInfo const& scan, FileJob const& job) {
  Settings const& settings = job.settings;
  bool const has_references = settings.flat_correction &&
                              scan.frames_of(FrameType::kProjection).size() < scan.frames.size();
  bool const works_on_light =
      settings.dezinger > 0 || settings.air_columns > 0 ||
      settings.phase_method != PhaseMethod::kNone || !settings.masked_pixels.boxes.empty() ||
      std::ranges::count(settings.user_steps, StepPlace::kTransmission, &StepSpec::place) > 0;
  return !job.states_minus_log && !states_all(scan, job) && !has_references && !works_on_light;
}

/// Between missing angles that stand in with both ends, and may be one too many. Else 0.
double step_in_doubt(ScanInfo const& scan) {
  std::vector<int> const views = scan.frames_of(FrameType::kProjection);
  if (views.size() < 2 || scan.frames[views.back()].angle_deg < 180 - 1e-6) return 0;
  return to_radians(180) / static_cast<double>(views.size() - 1);
}

/// Of the projections that are used. Empty where they are at one height.
std::vector<HelixView> used_heights(ScanInfo const& scan, FileJob const& job) {
  std::vector<HelixView> views = tall_views(scan, job);
  std::erase_if(views, [](HelixView const& view) { return !view.used; });
  return views;
}

/// A file does not say which way up its frames are. What the user states only gets a warning.
void check_rise(Backend& backend, FrameSelection& scan, FilterSpec spec, JudgedScan& judged) {
  FileJob& job = judged.job;
  std::vector<HelixView> const heights = used_heights(scan.info(), job);
  judged.tall = !heights.empty();
  if (!judged.tall) return;
  std::vector<int> const projections = chosen_projections(scan.info(), job);
  FileViews views(backend, scan, projections, job.settings);
  spec.corrections.minus_log &= !values_are_open(scan.info(), job);
  if (!heights_are_reversed(views, spec, heights)) return;
  std::optional<double> const rise = job.settings.rise_per_turn;
  if (auto const& translation = scan.info().translation; translation && !rise) {
    scan.reverse_heights();
    judged.notes.push_back(
        fmt::format("the views show that the sample moves towards the last row as {} grows",
                    translation->path));
    return;
  }
  judged.notes.push_back(fmt::format(
      "the views show that the sample moves the other way, so the volume is probably wrong: {}",
      rise ? fmt::format("try rise-per-turn {}", -*rise) : "change the sign of the heights"));
}

/// Gaps are the first thing to mend, since they may be why no axis was found.
void report_tall(JudgedScan& judged) try {
  TallScan const tall = tall_scan(judged.scan->info(), judged.job).value();
  auto const [low, high] = std::ranges::minmax(tall.heights);
  judged.notes.push_back(
      fmt::format("a tall sample, at heights from {:.6g} to {:.6g} rows: its volume has {} slices, "
                  "and first_slice is {}",
                  low + 0.0, high + 0.0, tall.helix.slices, tall.helix.first_slice));
} catch (Error const& error) {
  judged.refusal = error.what();
}

ScanVerdict ask_judge(Backend& backend, ScanReader const& scan, FileJob const& job,
                      ResolvedSettings const& resolved) {
  ScanInfo const& info = scan.info();
  Settings const& settings = job.settings;
  std::vector<int> const projections = chosen_projections(info, job);
  ScanQuestion question{
      .spec = resolved.filter,
      .geometry = resolved.beam.geometry,
      .angles = resolved.beam.geometry.vectors ? AngleTrust::kStated : info.angle_trust,
      .step_rad = step_in_doubt(info),
      .values_open = values_are_open(info, job)};
  if (!settings.finds_axis()) question.axis = resolved.beam.axis_column;
  for (int const frame : projections) {
    question.angles_rad.push_back(to_radians(info.frames[frame].angle_deg));
  }
  FileViews views(backend, scan, projections, settings);
  std::vector<HelixView> const heights = used_heights(info, job);
  return heights.empty() ? judge_scan(views, question) : judge_helix(views, question, heights);
}

void adopt_values(JudgedScan& judged) {
  Settings& settings = judged.job.settings;
  if (judged.verdict.values == ValueKind::kAttenuation && settings.minus_log) {
    settings.minus_log = false;
    judged.notes.emplace_back("the frames are attenuation already, so no logarithm is taken");
  } else if (judged.verdict.values == ValueKind::kUnclear) {
    judged.refusal =
        fmt::format("the frames may hold light or attenuation, and the data do not tell: give {}",
                    judged.job.remedies.values);
  }
}

void adopt_angles(FrameSelection& scan, JudgedScan& judged) {
  double const scale = judged.verdict.angle_scale;
  if (scan.info().angle_trust == AngleTrust::kMissing && scale != 1) {
    judged.notes.push_back(
        fmt::format("the views mirror each other as those of {} do, {} its end",
                    scale > 1 ? "a whole turn" : "a half-turn",
                    scale == 2 && step_in_doubt(scan.info()) > 0 ? "with" : "without"));
  } else if (scale != 1) {
    judged.notes.push_back(fmt::format("the views show that the stored angles are in {} after all",
                                       scale > 1 ? "radians" : "degrees"));
  }
  scan.settle_angles(scale);
  if (!judged.verdict.angles_fit && judged.refusal.empty()) {
    judged.refusal = fmt::format(
        "the scan has no angles, and its views show neither a half-turn nor a turn for sure: give "
        "{}",
        judged.job.remedies.angles);
  }
}

void adopt_axis(JudgedScan& judged) {
  Settings& settings = judged.job.settings;
  AxisEstimate const& found = judged.verdict.axis;
  bool const asked = settings.axis_mode == AxisMode::kAuto;
  settings.rotation_axis = found.axis;
  settings.axis_mode = found.axis ? AxisMode::kAuto : AxisMode::kMiddle;
  if (found.axis) {
    if (!found.tilt_advice.empty()) judged.notes.push_back(found.tilt_advice);
  } else if (judged.verdict.empty && !asked) {
    judged.notes.emplace_back("nothing turns in the views, so the axis is taken as the middle");
  } else if (judged.job.sweep) {
    judged.notes.push_back(
        fmt::format("no axis was found, so the middle is used: {}", found.doubt));
  } else if (judged.refusal.empty()) {
    judged.refusal = fmt::format("the data cannot tell where the rotation axis is: {}. Give {}",
                                 found.doubt, judged.job.remedies.axis);
  }
}

}  // namespace

JudgedScan judge_file(Backend& backend, ScanReader const& scan, FileJob job) {
  ScanInfo const& info = scan.info();
  ResolvedSettings const resolved = resolve(job.settings, info.format, DType::kFloat32);
  FileScreening const screening = screen_file(scan, chosen_projections(info, job), resolved.filter);
  auto const amended = std::make_shared<FrameSelection>(scan, [&](int frame) {
    return !std::ranges::binary_search(screening.darks, frame) &&
           !std::ranges::binary_search(screening.flats, frame);
  });
  JudgedScan judged{amended, std::move(job)};
  Settings& settings = judged.job.settings;
  auto const leave_out = [&] {
    judged.job.left_out =
        amended->own(settings.minus_log ? screening.beamless : screening.unwritten);
  };
  leave_out();
  check_rise(backend, *amended, resolved.filter, judged);
  judged.verdict = ask_judge(backend, *amended, judged.job, resolved);
  adopt_values(judged);
  leave_out();
  report_left_out(info, screening, judged);
  adopt_angles(*amended, judged);
  if (settings.finds_axis()) {
    adopt_axis(judged);
    // The middle of a crop that leaves out the detector's.
    if (resolved.beam.axis_column != (info.format.columns - 1) / 2.0 && !settings.rotation_axis) {
      settings.rotation_axis = resolved.beam.axis_column;
      settings.axis_mode = AxisMode::kManual;
    }
  }
  if (judged.verdict.offset && settings.scan_type == ScanType::kStandard &&
      !judged.job.states_scan_type && !states_all(info, judged.job)) {
    settings.scan_type = ScanType::kOffsetAxis;
    judged.notes.emplace_back(
        "the sample reaches past the edge that is nearer to the axis, so this is taken as an "
        "offset-axis scan (file-type double_fov)");
  }
  if (judged.tall && judged.verdict.angles_fit) report_tall(judged);
  return judged;
}

}  // namespace halfturn
