#include <algorithm>

#include "pipeline/core/error.h"
#include "pipeline/io/hdf5_checks.h"
#include "pipeline/io/hdf5_stack.h"
#include "pipeline/io/layouts.h"
#include "pipeline/io/quantities.h"

namespace halfturn {
namespace {

using Stack = std::shared_ptr<FrameStack const>;

/// Null where the dataset is absent or empty.
Stack open_stack(hdf5::Id file, std::string const& path) {
  hdf5::Handle dataset = hdf5::open_linked_dataset(file, path);
  if (!dataset || std::ranges::count(hdf5::shape_of(dataset.id()), 0U) > 0) return nullptr;
  std::string const axes = hdf5::text_attribute(dataset.id(), "axes").value_or("");
  if (axes == "z:y:x") {
    fail(ErrorCode::kInvalidArgument, "{} is a reconstructed volume, not projections", path);
  }
  if (axes.starts_with("x:") || axes.find(":x:") != std::string::npos) {
    fail(ErrorCode::kInvalidArgument,
         "{} has the axes {}, but only theta:y:x and y:theta:x are read", path, axes);
  }
  return make_hdf5_stack(std::move(dataset),
                         axes.starts_with("y:") ? StackOrder::kSinograms : StackOrder::kFrames);
}

/// One frame of zeros stands for references that were not taken.
bool is_placeholder(FrameStack const& stack) {
  FrameFormat const& format = stack.info().format;
  if (stack.info().frames != 1) return false;
  if (!stack.written(0)) return true;
  std::vector<std::byte> pixels(format.bytes());
  stack.read({0, 1, 0, format.rows}, format.dtype, pixels.data());
  return std::ranges::all_of(pixels, [](std::byte value) { return value == std::byte{0}; });
}

void add_references(hdf5::Id file, FrameType type, FrameFormat const& format, ScanContents& scan) {
  bool const flats = type == FrameType::kFlat;
  std::string_view const kind = flats ? "flat" : "dark";
  Stack stack = open_stack(file, flats ? "/exchange/data_white" : "/exchange/data_dark");
  if (!stack || is_placeholder(*stack)) {
    std::string const path = fmt::format("/process/acquisition/{0}_fields/{0}_field_value", kind);
    double const value = read_number(file, path).value_or(0);
    if (value > 0) {
      scan.info.notes.push_back(
          fmt::format("no {}s were stored: using {} from {}", kind, value, path));
      stack = make_constant_stack(format.rows, format.columns, static_cast<float>(value));
    } else if (!stack || flats) {
      return;
    }
  }
  for (int i = 0; i < stack->info().frames; ++i) scan.add({type}, stack, i);
}

std::vector<double> find_angles_deg(hdf5::Id file, int frames, ScanOptions const& options,
                                    std::vector<std::string>& notes) {
  double start = 0;
  double step = options.angle_step_deg.value_or(0);
  if (!options.angle_step_deg) {
    if (hdf5::Handle const theta = hdf5::open_linked_dataset(file, "/exchange/theta")) {
      return read_angles_deg(theta.id(), frames, notes);
    }
    std::string const plan = "/process/acquisition/rotation/";
    step = read_number(file, plan + "rotation_step").value_or(0);
    if (step != 0) {
      start = read_number(file, plan + "rotation_start").value_or(0);
      notes.push_back(
          fmt::format("/exchange/theta is missing: using the planned angles, from {:.6g} "
                      "in steps of {:.6g} degrees",
                      start, step));
    } else {
      step = guess_angle_step_deg(frames, notes);
    }
  }
  std::vector<double> angles(frames);
  for (int i = 0; i < frames; ++i) angles[i] = start + i * step;
  return angles;
}

std::optional<double> find_pixel_size_um(hdf5::Id file) {
  std::string const base = "/measurement/instrument/";
  for (char const* path :
       {"detection_system/objective/resolution", "detector/actual_pixel_size_x"}) {
    if (auto const size = read_length_um(file, base + path)) return size;
  }
  auto camera = read_length_um(file, base + "detector/pixel_size");
  if (!camera) camera = read_length_um(file, base + "detector/pixel_size_x");
  if (!camera) return std::nullopt;
  for (char const* path : {"detection_system", "detector"}) {
    double const factor = read_number(file, base + path + "/objective/magnification").value_or(0);
    if (factor > 0) return *camera / factor;
  }
  return std::nullopt;  // The camera's pixel alone says nothing about the sample.
}

void note_flat_exposure(hdf5::Id file, std::vector<std::string>& notes) {
  std::string const base = "/measurement/instrument/detector/";
  auto const mode =
      hdf5::read_text(hdf5::try_open_dataset(file, base + "different_flat_exposure").id());
  double const flat = read_number(file, base + "exposure_time_flat").value_or(0);
  double const projection = read_number(file, base + "exposure_time").value_or(0);
  if (mode.value_or("Same") != "Same" && flat > 0 && projection > 0 && flat != projection) {
    notes.push_back(
        fmt::format("flats were exposed for {} and projections for {}, which is not "
                    "corrected: values will have an offset",
                    flat, projection));
  }
}

}  // namespace

std::optional<ScanContents> read_data_exchange(hdf5::Id file, ScanOptions const& options) {
  if (!hdf5::open_linked_dataset(file, "/exchange/data")) return std::nullopt;
  ScanContents scan;
  scan.info.layout = "Data Exchange";
  Stack const projections = open_stack(file, "/exchange/data");
  if (!projections) return scan;
  StackInfo const& stack = projections->info();
  add_references(file, FrameType::kDark, stack.format, scan);
  add_references(file, FrameType::kFlat, stack.format, scan);
  std::vector<double> const angles = find_angles_deg(file, stack.frames, options, scan.info.notes);
  for (int i = 0; i < stack.frames; ++i) {
    scan.add({FrameType::kProjection, angles[i]}, projections, i);
  }
  scan.info.pixel_size_um = find_pixel_size_um(file);
  scan.info.energy_kev = read_energy_kev(file, "/measurement/instrument/monochromator/energy");
  note_flat_exposure(file, scan.info.notes);
  return scan;
}

}  // namespace halfturn
