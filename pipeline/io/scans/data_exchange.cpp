#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numeric>

#include "pipeline/io/hdf5/hdf5_checks.h"
#include "pipeline/io/scans/heights.h"
#include "pipeline/io/scans/layouts.h"
#include "pipeline/io/scans/quantities.h"
#include "pipeline/io/scans/stack_views.h"

namespace halfturn {
namespace {

/// One frame of zeros stands for references that were not taken.
bool is_placeholder(FrameStack const& stack) {
  FrameFormat const& format = stack.info.format;
  if (stack.info.frames != 1) return false;
  if (!stack.written[0]) return true;
  std::vector<std::byte> pixels(format.bytes());
  stack.read({0, 1, 0, format.rows}, format.dtype, pixels.data());
  return std::ranges::all_of(pixels, [](std::byte value) { return value == std::byte{0}; });
}

/// One float32 frame of the size of `format`, whose pixels are all `value`.
Stack make_constant_stack(FrameFormat format, float value) {
  format.dtype = DType::kFloat32;
  return make_stack({1, format}, [=](StackRange const& range, DType /*dtype*/, std::byte* pixels) {
    std::fill_n(reinterpret_cast<float*>(pixels), std::size_t{1} * range.rows * format.columns,
                value);
  });
}

/// The APS's beamlines write either "rotation/step" or, as they once all did,
/// "rotation/rotation_step".
std::string planned_path(hdf5::Id file, std::string_view group, std::string_view old_prefix,
                         std::string_view name) {
  std::string const path = fmt::format("/process/acquisition/{}/{}", group, name);
  return read_number(file, path)
             ? path
             : fmt::format("/process/acquisition/{}/{}_{}", group, old_prefix, name);
}

void add_references(hdf5::Id file, FrameType type, FrameFormat const& format,
                    ScanOptions const& options, ScanContents& scan) {
  std::string const kind(name_of(type));
  Stack stack =
      open_references(hdf5::open_linked_dataset(file, exchange_dataset(type)), options, format);
  if (!stack || is_placeholder(*stack)) {
    std::string const path = planned_path(file, kind + "_fields", kind + "_field", "value");
    double const value = read_number(file, path).value_or(0);
    if (value > 0) {
      scan.info.notes.push_back(
          fmt::format("no {}s were stored: using {} from {}", kind, value, path));
      stack = make_constant_stack(format, static_cast<float>(value));
    } else if (!stack || type == FrameType::kFlat) {
      return;
    }
  }
  scan.add_all(type, stack);
}

/// How many steps each projection came after the first, by areaDetector's counter. Empty where the
/// file has none that fits.
std::vector<int> count_steps(hdf5::Id file, int frames) {
  std::vector<double> const ids = hdf5::numbers_at(file, "/defaults/NDArrayUniqueId");
  std::vector<std::string> places =
      hdf5::read_texts(hdf5::try_open_dataset(file, "/defaults/HDF5FrameLocation").id());
  if (places.empty()) places.assign(frames, "/exchange/data");
  if (ids.size() != places.size()) return {};
  double const most = std::min<double>(16.0 * frames, kMaxFrames - 1);
  std::vector<int> steps;
  std::size_t last = 0;
  for (std::size_t i = 0; i < ids.size(); ++i) {
    if (places[i] != "/exchange/data") continue;
    double rise = ids[i] - ids[last];
    // A GigE camera's counter goes from 65535 to 1.
    if (rise < -60000 && ids[last] < 65536) rise += ids[i] == 0 ? 65536 : 65535;
    // References that were taken in between have used up numbers.
    rise -= static_cast<double>(i - last) - 1;
    bool const fits = steps.empty() || (rise >= 1 && steps.back() + rise <= most);
    if (!fits) return {};
    steps.push_back(steps.empty() ? 0 : steps.back() + static_cast<int>(rise));
    last = i;
  }
  return std::ssize(steps) == frames ? steps : std::vector<int>{};
}

bool is_even(std::vector<double> const& angles) {
  double const step = (angles.back() - angles.front()) / (static_cast<double>(angles.size()) - 1);
  return std::ranges::adjacent_find(angles, [&](double angle, double next) {
           return !(std::abs(next - angle - step) < 0.05 * std::abs(step));
         }) == angles.end();
}

/// With a place for each frame that the counter shows to be lost, so that none moves another's
/// angle.
Stack with_lost_frames(hdf5::Id file, Stack const& stack, ScanOptions const& options,
                       std::vector<std::string>& notes) {
  int const frames = stack->info.frames;
  std::vector<double> const theta =
      options.gives_angles() ? std::vector<double>{} : hdf5::numbers_at(file, "/exchange/theta");
  bool const listed = !theta.empty() && std::ssize(theta) <= frames;
  if (listed || options.frame_counts || !options.key_dataset.empty()) return stack;
  std::vector<int> steps = count_steps(file, frames);
  if (steps.empty()) return stack;
  if (options.gives_angles()) {
    // Where every few frames are summed or one is kept, the user's step is that between stored
    // ones.
    int const stride = std::accumulate(steps.begin(), steps.end(), 0, std::gcd<int, int>);
    for (int& step : steps) step /= std::max(stride, 1);
  }
  int places = steps.back() + 1;
  // Whether further frames were lost first or last is unknown. With even steps, that only turns the
  // picture.
  if (std::ssize(theta) > places && theta.size() <= kMaxFrames && is_even(theta)) {
    notes.push_back(
        fmt::format("/exchange/theta has {} angles more than the frame counter spans: "
                    "taking the last ones as never reached",
                    theta.size() - places));
    places = static_cast<int>(theta.size());
  }
  if (int const dropped = steps.back() + 1 - frames; dropped > 0) {
    notes.push_back(fmt::format("the frame counter shows {} dropped projections", dropped));
  }
  return places == frames ? stack : make_spread_stack(stack, steps, places);
}

std::optional<StoredAngles> planned_angles(hdf5::Id file, int frames,
                                           std::vector<std::string>& notes) {
  std::string const plan = "/process/acquisition/rotation/";
  auto const planned = [&](std::string_view name) {
    return read_number(file, planned_path(file, "rotation", "rotation", name)).value_or(0);
  };
  double const step = planned("step");
  if (step == 0) return std::nullopt;
  notes.push_back(
      fmt::format("/exchange/theta is missing: using the planned angles, from {:.6g} in steps of "
                  "{:.6g} degrees",
                  planned("start"), step));
  if (double const count = read_number(file, plan + "num_angles").value_or(0); count > frames) {
    notes.push_back(fmt::format("{} projections were planned, but {} are stored", count, frames));
  }
  return StoredAngles{even_angles(0, step, frames), "degrees", plan, planned("start")};
}

/// One of ours, whose daemon is still writing it or was killed.
bool is_unfinished_recording(hdf5::Id file) {
  hdf5::Handle const ours = hdf5::try_open_group(file, "/process/halfturn");
  return ours && number_attribute(ours.id(), "recording_version") &&
         !hdf5::try_open_attribute(ours.id(), "complete");
}

/// Our recordings have the number and the time of each projection.
void read_frame_labels(hdf5::Id file, ScanInfo& info) {
  if (!hdf5::try_open_group(file, "/process/halfturn")) return;
  std::vector<double> const numbers = hdf5::numbers_at(file, "/exchange/frame_number");
  std::vector<double> const times = hdf5::numbers_at(file, "/exchange/time");
  std::vector<int> const views = info.frames_of(FrameType::kProjection);
  for (std::size_t i = 0; i < views.size(); ++i) {
    StoredFrame& frame = info.frames[views[i]];
    // Beyond 2^53 a double no longer tells one number from the next.
    if (i < numbers.size() && numbers[i] >= 0 && numbers[i] < 0x1p53)
      frame.number = static_cast<std::uint64_t>(numbers[i]);
    if (i < times.size() && std::isfinite(times[i])) frame.time_s = times[i];
  }
}

std::optional<double> find_pixel_size_um(hdf5::Id file, std::vector<std::string>& notes) {
  std::string const base = "/measurement/instrument/";
  for (char const* path :
       {"detection_system/objective/resolution", "detector/actual_pixel_size_x"}) {
    if (auto const size = read_length_um(file, base + path, Length::kPixelAtSample, notes))
      return size;
  }
  for (char const* optics : {"detection_system", "detector"}) {
    double const factor = read_number(file, base + optics + "/objective/magnification").value_or(0);
    for (char const* path : {"detector/pixel_size", "detector/pixel_size_x"}) {
      if (factor <= 0) break;  // The camera's pixel alone says nothing about the sample.
      if (auto const size = read_length_um(file, base + path, Length::kCameraPixel, notes)) {
        return *size / factor;
      }
    }
  }
  return std::nullopt;
}

void read_exposures(hdf5::Id file, ScanContents& scan) {
  std::string const detector = "/measurement/instrument/detector/";
  std::string const plan = "/process/acquisition/flat_fields/";
  std::vector<double> const projection = read_seconds(file, detector + "exposure_time");
  for (auto const& [group, name] :
       {std::pair{plan, "flat_exposure_time"}, std::pair{detector, "exposure_time_flat"}}) {
    auto const mode = hdf5::text_at(file, group + "different_flat_exposure");
    std::vector<double> const flat = read_seconds(file, group + name);
    if (mode.value_or("Same") == "Same" || flat.size() != 1 || projection.size() != 1) continue;
    for (std::size_t i = 0; i < scan.places.size(); ++i) {
      scan.places[i].exposure_s =
          (scan.info.frames[i].type == FrameType::kFlat ? flat : projection).front();
    }
  }
}

}  // namespace

std::string exchange_dataset(FrameType type) {
  if (type == FrameType::kProjection) return "/exchange/data";
  return type == FrameType::kFlat ? "/exchange/data_white" : "/exchange/data_dark";
}

std::optional<ScanContents> read_data_exchange(hdf5::Id file, ScanOptions const& options) {
  hdf5::Handle data = hdf5::open_linked_dataset(file, exchange_dataset(FrameType::kProjection));
  if (!data) return std::nullopt;
  ScanContents scan;
  scan.info.layout = "Data Exchange";
  std::vector<std::string>& notes = scan.info.notes;
  Stack projections = open_projections(std::move(data), options, notes);
  if (!projections) return scan;
  projections = with_lost_frames(file, projections, options, notes);
  StackInfo const& stack = projections->info;
  for (FrameType const type : {FrameType::kDark, FrameType::kFlat}) {
    if (!options.references(type).given()) add_references(file, type, stack.format, options, scan);
  }
  SeriesSources const sources{
      .angles = [&] { return hdf5::open_linked_dataset(file, "/exchange/theta"); },
      .planned_angles = [&] { return planned_angles(file, stack.frames, notes); },
      .angles_may_lag = is_unfinished_recording(file)};
  add_hdf5_series(file, projections, sources, options, scan);
  scan.info.pixel_size_um = find_pixel_size_um(file, notes);
  scan.info.energy_kev =
      read_energy_kev(file, "/measurement/instrument/monochromator/energy", notes);
  read_exposures(file, scan);
  read_frame_labels(file, scan.info);
  read_exchange_heights(file, scan);
  return scan;
}

}  // namespace halfturn
