#include "pipeline/settings/corrections.h"

#include <fmt/format.h>

#include <array>
#include <cmath>
#include <numbers>
#include <sstream>

#include "pipeline/compute/kernels/beam_hardening.h"
#include "pipeline/core/error.h"
#include "pipeline/settings/distortion_text.h"
#include "pipeline/settings/mask_text.h"
#include "pipeline/settings/rows.h"
#include "pipeline/settings/setting_error.h"
#include "pipeline/steps/distortion.h"

namespace halfturn {
namespace {

using std::numbers::pi;

constexpr std::array<std::string_view, 2> kScanTypeNames{"standard", "double_fov"};
constexpr std::array<std::string_view, 3> kPhaseMethodNames{"none", "paganin", "Gpaganin"};
constexpr std::array<std::string_view, 5> kStripeMethodNames{"none", "fw", "ti", "vo-all",
                                                             "running"};
constexpr std::array<std::string_view, 4> kWaveletNames{"haar", "db5", "sym5", "sym16"};

constexpr double kKevMicrometres = 1.239841984e-3;  // A photon's energy times its wavelength.

template <StripeMethod... Methods>
bool removes_stripes_by(Settings const& settings) {
  return ((settings.stripe_method == Methods) || ...);
}

constexpr SettingNeed kFlats{"flat-correction",
                             [](Settings const& all) { return all.flat_correction; }};
constexpr SettingNeed kDezinger{"dezinger", [](Settings const& all) { return all.dezinger > 0; }};
constexpr SettingNeed kPhase{
    "retrieve-phase-method",
    [](Settings const& all) { return all.phase_method != PhaseMethod::kNone; },
    /*comes_first=*/true};
constexpr SettingNeed kTi{
    "remove-stripe-method ti, running or vo-all",
    removes_stripes_by<StripeMethod::kTitarenko, StripeMethod::kRunning, StripeMethod::kVo>};
constexpr SettingNeed kFw{"remove-stripe-method fw",
                          removes_stripes_by<StripeMethod::kWaveletFourier>};
constexpr SettingNeed kVo{"remove-stripe-method vo-all", removes_stripes_by<StripeMethod::kVo>};
constexpr SettingNeed kRunning{"remove-stripe-method running",
                               removes_stripes_by<StripeMethod::kRunning>};

std::string print_ranges(std::vector<AngleRange> const& ranges) {
  std::vector<std::string> parts;
  parts.reserve(ranges.size());
  for (auto const [first, last] : ranges) parts.push_back(fmt::format("[{},{}]", first, last));
  return parts.empty() ? "none" : fmt::format("[{}]", fmt::join(parts, ","));
}

std::vector<AngleRange> read_ranges(std::string const& given) {
  if (given == "none") return {};
  std::string text = given;
  std::ranges::replace_if(text, [](char c) { return c == '[' || c == ']' || c == ','; }, ' ');
  std::istringstream numbers(text);
  std::vector<AngleRange> ranges;
  while (!(numbers >> std::ws).eof() || ranges.empty()) {
    auto& [first, last] = ranges.emplace_back();
    if (!(numbers >> first >> last) || last < first || last - first >= pi || ranges.size() > 256) {
      fail(ErrorCode::kInvalidArgument,
           "blocked-views takes rising ranges in radians, each shorter than pi, such as "
           "[[0.1,0.4],[2,2.2]], not '{:.80}'",
           given);
    }
  }
  return ranges;
}

/// `row` with the further value "auto".
SettingInfo or_fitted(SettingInfo row) {
  SettingValue const fitted = std::string("auto");
  row.get = [=, get = row.get](Settings const& from) {
    return from.fits_beam_hardening ? fitted : get(from);
  };
  row.set = [=, set = row.set](Settings& to, SettingValue const& value) {
    set(to, value == fitted ? SettingValue() : value);
    to.fits_beam_hardening = value == fitted;
  };
  return row;
}

/// The most by which the lens moves a pixel up or down.
double distortion_rows(LensDistortion const& lens, FrameFormat const& format) {
  constexpr int kSteps = 64;
  double rows = 0;
  double farthest = 0;
  for (int i = 0; i <= kSteps; ++i) {
    for (int j = 0; j <= kSteps; ++j) {
      auto const [down, right] =
          shift_at(lens, (format.rows - 1.0) * i / kSteps, (format.columns - 1.0) * j / kSteps);
      rows = std::max(rows, std::abs(down));
      farthest = std::max(farthest, std::hypot(down, right));
    }
  }
  if (farthest > std::max(format.rows, format.columns) / 4.0) {
    refuse_setting("distortion",
                   "distortion would move pixels by {:.4g} on a detector of {} x {}: its "
                   "coefficients must be for these frames, with their crop and binning",
                   farthest, format.rows, format.columns);
  }
  return rows;
}

void validate_phase(Settings const& settings) {
  auto const require = [](bool given, std::string_view name) {
    if (!given) fail(ErrorCode::kInvalidArgument, "retrieve-phase-method needs {}", name);
  };
  require(settings.propagation_distance_mm.has_value(), "propagation-distance");
  require(settings.energy_kev.has_value(), "energy");
  require(settings.pixel_size_um > 0, "pixel-size");
  require(settings.delta_beta.has_value() != settings.phase_alpha.has_value(),
          "either retrieve-phase-delta-beta or retrieve-phase-alpha, with the other at 'default'");
}

/// L^2 = (delta / beta) lambda z / (4 pi), in micrometres.
double phase_length_um(Settings const& settings) {
  double const delta_beta =
      settings.delta_beta ? *settings.delta_beta : 1 / (4 * pi * pi * *settings.phase_alpha);
  return std::sqrt(delta_beta * kKevMicrometres / *settings.energy_kev * 1000 *
                   *settings.propagation_distance_mm / (4 * pi));
}

}  // namespace

std::vector<SettingInfo> correction_rows() {
  using namespace rows;
  return {
      choice(&Settings::scan_type, ScanType{}, kScanTypeNames,
             {"file-type", "",
              "double_fov is a whole turn about an axis near either edge of the detector, which "
              "nearly doubles the field of view."}),
      notation(&Settings::blocked_views, print_ranges, read_ranges,
               {"blocked-views", "radians",
                "Ranges of angles to leave out, modulo pi, such as [[0.1,0.4],[2,2.2]]."}),
      flag(&Settings::flat_correction,
           {"flat-correction", "",
            "False for frames that are normalised already: darks and flats are then not used."}),
      flag(&Settings::minus_log,
           {"minus-log", "",
            "False for frames that are attenuation already. They need no darks or flats, but any "
            "that come are used."}),
      only_with(kFlats,
                flag(&Settings::flat_linear, {"flat-linear", "",
                                              "Interpolates each view's flat between the series "
                                              "before it and the series after it."})),
      notation(&Settings::masked_pixels, print_mask, read_mask,
               {"masked-pixels", "",
                "Raw pixels to fill from their neighbours, as rows and columns with exclusive "
                "ends, such as 12,40;0:512,1030:1040."}),
      notation(&Settings::distortion, print_distortion, read_distortion,
               {"distortion", "",
                "Undoes a lens's distortion. It is discorpy's file of coefficients, or the numbers "
                "xcenter,ycenter,factor0,factor1,... in raw pixels."}),
      number(&Settings::rotate_proj_angle_deg, {-45, 45},
             {"rotate-proj-angle", "degrees",
              "Turns frames anticlockwise about the detector's middle, to make a tilted rotation "
              "axis upright. rotation-axis is then a column of the turned frames."}),
      integer(&Settings::dezinger, {0, 21},
              {"dezinger", "pixels",
               "Replaces zingers by the median of a square this wide (3 to 21; even widths are "
               "rounded up), and takes them out of darks and flats. 0 is off."}),
      only_with(
          kDezinger,
          number(
              &Settings::dezinger_threshold, {1e-6, 1e12},
              {"dezinger-threshold", "counts",
               "How far above the median a zinger is. Not set: 5% of the open beam, and well above "
               "the noise."})),
      integer(&Settings::air_columns, {0, 1e6},
              {"air-columns", "columns",
               "This many raw columns at each end of the crop see only air. Each row is scaled to "
               "make them 1, which corrects beam drift. 0 is off."}),
      choice(&Settings::phase_method, PhaseMethod{}, kPhaseMethodNames,
             {"retrieve-phase-method", "",
              "Paganin's phase retrieval, or its sharper, generalised form. It needs energy, "
              "propagation-distance, pixel-size, and delta-beta or alpha."}),
      number(&Settings::energy_kev, {0.01, 1e4}, {"energy", "keV", "Of the photons."}),
      number(&Settings::propagation_distance_mm, {1e-6, 1e6},
             {"propagation-distance", "millimetres", "From the sample to the detector."}),
      only_with(kPhase, number(&Settings::delta_beta, {1e-3, 1e6},
                               {"retrieve-phase-delta-beta", "",
                                "The sample's delta / beta. More is smoother."})),
      only_with(
          kPhase,
          number(
              &Settings::phase_alpha, {1e-9, 100},
              {"retrieve-phase-alpha", "",
               "TomocuPy's and TomoPy's parameter instead: delta / beta = 1 / (4 pi^2 alpha)."})),
      or_fitted(step<BeamHardening>(
          StepPlace::kAttenuation, 0,
          {"beam-hardening", "",
           "The numbers C1,C2,... by which attenuation p becomes C1 p + C2 p^2 + "
           "..., such as 1,0.08. For a file or arrays, auto fits them so that a uniform sample is "
           "flat."})),
      choice(&Settings::stripe_method, StripeMethod{}, kStripeMethodNames,
             {"remove-stripe-method", "",
              "Removes rings by wavelets and Fourier (fw), after Titarenko (ti), or after Vo "
              "(vo-all), which is slowest, and alone mends dead pixels. running is ti on a running "
              "mean, frame by frame."}),
      only_with(
          kTi,
          number(&Settings::ti_beta, {1e-3, 0.99},
                 {"ti-beta", "",
                  "For ti, running and vo-all. Less removes wider rings: up to about 1 / (2 beta) "
                  "pixels."})),
      only_with(kFw, number(&Settings::fw_sigma, {0.1, 16},
                            {"fw-sigma", "cycles",
                             "How often in a scan a stripe may vary, and still be removed."})),
      only_with(
          kFw, integer(&Settings::fw_level, {1, 10},
                       {"fw-level", "", "Removes rings up to about 2 to this power pixels wide."})),
      only_with(kFw, choice(&Settings::fw_filter, Wavelet{}, kWaveletNames,
                            {"fw-filter", "", "The wavelet."})),
      only_with(kVo, number(&Settings::vo_snr, {0.1, 100},
                            {"vo-all-snr", "",
                             "How far a dead column or a large stripe must stand out."})),
      only_with(kVo, integer(&Settings::vo_large_size, {3, 255},
                             {"vo-all-la-size", "pixels",
                              "The width of the median from which those stand out."})),
      only_with(kVo, integer(&Settings::vo_small_size, {1, 255},
                             {"vo-all-sm-size", "pixels",
                              "The width of the median among sorted columns."})),
      only_with(kRunning, integer(&Settings::running_views, {2, 1e6},
                                  {"running-views", "views",
                                   "How many views the running mean of a daemon remembers."})),
  };
}

void validate_corrections(Settings const& settings) {
  if (settings.dezinger == 1) {
    fail(ErrorCode::kInvalidArgument, "dezinger is the width of a median: use 3, or 0 for off");
  }
  bool const phase = settings.phase_method != PhaseMethod::kNone;
  if (phase) validate_phase(settings);
  auto const needs_log = [&](bool on, std::string_view name) {
    if (!on || settings.minus_log) return;
    fail(ErrorCode::kInvalidArgument,
         "{} works on transmission, but minus-log false says that frames are attenuation", name);
  };
  needs_log(settings.dezinger > 0, "dezinger");
  needs_log(settings.air_columns > 0, "air-columns");
  needs_log(phase, "retrieve-phase-method");
  for (StepSpec const& step : settings.user_steps) {
    needs_log(step.place == StepPlace::kTransmission, step.name);
  }
  if (!settings.masked_pixels.boxes.empty() && !(settings.flat_correction && settings.minus_log)) {
    fail(ErrorCode::kInvalidArgument,
         "masked-pixels is a part of flat-field correction, so it needs flat-correction and "
         "minus-log. In frames that are corrected already, NaN masks a pixel");
  }
}

FrameCorrections frame_corrections(Settings const& settings, FrameFormat const& format,
                                   Sampling const& sampling) {
  require_fit(settings.masked_pixels, format);
  FrameCorrections corrections{
      .flat_correction = settings.flat_correction,
      .minus_log = settings.minus_log,
      .zinger_reach = settings.dezinger / 2,
      .zinger_counts = settings.dezinger > 0 ? settings.dezinger_threshold.value_or(0) : 0,
      .air_columns = settings.air_columns,
      .phase_method = settings.phase_method,
      .flat_linear = settings.flat_linear && settings.flat_correction};
  if (settings.distortion) {
    corrections.distortion = settings.distortion;
    corrections.distortion_rows = distortion_rows(*settings.distortion, format);
  }
  if (settings.rotate_proj_angle_deg != 0) {
    corrections.rotation = {to_radians(settings.rotate_proj_angle_deg), (format.rows - 1) / 2.0,
                            (format.columns - 1) / 2.0};
  }
  if (2 * ceil_div(settings.air_columns, sampling.factor) >= sampling.columns) {
    refuse_setting("air-columns", "air-columns is {} at each end, but only {} are in use",
                   settings.air_columns, sampling.columns * sampling.factor);
  }
  if (settings.phase_method == PhaseMethod::kNone) return corrections;
  corrections.phase_length = phase_length_um(settings) / settings.pixel_size_um;
  if (corrections.phase_length > sampling.columns * sampling.factor) {
    refuse_setting(
        "retrieve-phase-method",
        "retrieve-phase-method would blur over {:.4g} pixels, more than the {} in use: check that "
        "energy is in keV, propagation-distance in millimetres and pixel-size in micrometres",
        corrections.phase_length, sampling.columns * sampling.factor);
  }
  return corrections;
}

StripeSpec stripe_spec(Settings const& settings) {
  if (settings.stripe_method == StripeMethod::kNone) return {};
  return {settings.stripe_method, settings.ti_beta,       settings.fw_sigma,
          settings.fw_level,      settings.fw_filter,     settings.vo_snr,
          settings.vo_large_size, settings.vo_small_size, settings.running_views};
}

}  // namespace halfturn
