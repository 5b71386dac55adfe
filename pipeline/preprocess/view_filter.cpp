#include "pipeline/preprocess/view_filter.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "pipeline/kernels/filtering.h"
#include "pipeline/kernels/storage_type.h"
#include "pipeline/preprocess/raw_type.h"

namespace halfturn {
namespace {

/// Frames go through the scratch memory in passes that fit the cache: several small frames at once,
/// or a large one in even parts.
struct Passes {
  Passes(BackendInfo const& info, FilterSpec const& spec)
      : length(padded_length(spec.sampling.columns)), columns(spec.sampling.columns) {
    int const frame_groups = spec.layout().groups();
    int const fitting =
        static_cast<int>(std::max<std::size_t>(1, info.cache_bytes / group_bytes()));
    groups = ceil_div(frame_groups, ceil_div(frame_groups, fitting));
    frames = static_cast<int>(
        std::bit_floor<unsigned>(std::clamp(fitting / frame_groups, 1, kMaxPassFrames)));
  }

  std::size_t group_bytes() const { return sizeof(Complex) * kGroupLines * length; }
  std::size_t line_bytes() const { return group_bytes() * groups * frames; }
  std::size_t attenuation_bytes() const {
    return sizeof(float) * kGroupRows * columns * groups * frames;
  }
  FftShape fft(int count) const { return {1, length, count * groups * kGroupLines}; }

  int length;
  int columns;
  int groups = 0;  ///< Of each frame.
  int frames = 0;  ///< A power of two, so that few FFT plans serve batches of any size.
};

FilterSpec validated(FilterSpec const& spec) {
  auto const [first_row, first_column, rows, columns, factor] = spec.sampling;
  if (factor < 1 || rows < 1 || columns < 1 || first_column < 0 || first_row < spec.raw_first_row ||
      first_column + std::int64_t{columns} * factor > spec.raw.columns ||
      first_row - spec.raw_first_row + std::int64_t{rows} * factor > spec.raw.rows) {
    fail(ErrorCode::kInvalidArgument,
         "{} x {} pixels binned by {} from row {}, column {} do not lie within the frame's {} x {}",
         rows, columns, factor, first_row - spec.raw_first_row, first_column, spec.raw.rows,
         spec.raw.columns);
  }
  return spec;
}

}  // namespace

ViewFilter::ViewFilter(Backend& backend, Queue& queue, FilterSpec const& spec)
    : queue_(queue), spec_(validated(spec)) {
  Passes const passes(backend.info(), spec);
  length_ = passes.length;
  pass_groups_ = passes.groups;
  pass_frames_ = passes.frames;
  attenuation_ = backend.allocate(passes.attenuation_bytes(), Memory::kDevice);
  lines_ = backend.allocate(passes.line_bytes(), Memory::kDevice);
  response_ = backend.allocate(sizeof(float) * length_, Memory::kDevice);
  clamped_ = backend.allocate(sizeof(std::uint64_t), Memory::kDevice);

  std::vector<float> response;
  for (double const gain : filter_response(spec.filter, length_)) {
    response.push_back(static_cast<float>(gain * spec.layout().scale() / length_));
  }
  DrainOnExit const drain(queue);
  queue.copy(response_.data(), response.data(), response_.bytes());
  queue.fill_zero(clamped_.data(), clamped_.bytes());
  queue.fill_zero(lines_.data(), lines_.bytes());
  for (int frames = pass_frames_; frames > 0; frames /= 2) {
    queue.fft(passes.fft(frames), lines_.as<Complex>(), FftDirection::kForward);
  }
  queue.finish();
}

std::size_t ViewFilter::device_bytes(Backend const& backend, FilterSpec const& spec) {
  Passes const passes(backend.info(), validated(spec));
  return passes.attenuation_bytes() + passes.line_bytes() + sizeof(float) * passes.length +
         sizeof(std::uint64_t) + backend.fft_work_bytes(passes.fft(passes.frames));
}

void ViewFilter::apply(Calibration const& calibration, std::span<FilterItem const> items) {
  if (calibration.rows() != spec_.raw.rows || calibration.columns() != spec_.raw.columns) {
    fail(ErrorCode::kInvalidArgument, "the references are {} x {} pixels, but frames are {} x {}",
         calibration.rows(), calibration.columns(), spec_.raw.rows, spec_.raw.columns);
  }
  while (!items.empty()) {
    auto const frames = std::min<std::size_t>(std::bit_floor(items.size()), pass_frames_);
    for (int group = 0; group < spec_.layout().groups(); group += pass_groups_) {
      Extent3 const shape{
          static_cast<int>(frames),
          std::min(pass_groups_ * kGroupRows, spec_.sampling.rows - group * kGroupRows),
          spec_.sampling.columns};
      normalise(calibration, items, group, shape);
      filter_rows(shape);
      with_storage_type(spec_.precision, [&]<class T>(T) { store<T>(items, group, shape); });
    }
    items = items.subspan(frames);
  }
}

void ViewFilter::normalise(Calibration const& calibration, std::span<FilterItem const> items,
                           int first_group, Extent3 shape) {
  Sampling const band = spec_.sampling.band(first_group * kGroupRows, shape.rows);
  with_raw_type(spec_.raw.dtype, [&]<class Raw>(Raw) {
    Attenuation<Raw> kernel{
        .calibration = static_cast<PixelCalibration const*>(calibration.pixels()),
        .attenuation = attenuation_.as<float>(),
        .shape = shape,
        .first_pixel = std::int64_t{band.first_row - spec_.raw_first_row} * spec_.raw.columns +
                       band.first_column,
        .raw_columns = spec_.raw.columns,
        .factor = band.factor,
        .min_transmission = kMinTransmission,
        .marker_pixels = spec_.marker_pixels};
    for (int i = 0; i < shape.slices; ++i) kernel.frames[i] = items[i].raw;
    queue_.map(shape, kernel);
  });
}

void ViewFilter::filter_rows(Extent3 shape) {
  auto* lines = lines_.as<Complex>();
  // A frame's last part may be shorter. It is padded with rows of zeros, to use the same FFT plan.
  int const groups = shape.slices * pass_groups_;
  FftShape const fft{1, length_, groups * kGroupLines};
  queue_.map({shape.slices, pass_groups_, length_},
             PadLines{attenuation_.as<float>(), shape, lines, pass_groups_, length_,
                      -std::log(kMinTransmission) - 1e-4f, clamped_.as<std::uint64_t>()});
  queue_.fft(fft, lines, FftDirection::kForward);
  queue_.map({1, groups, length_}, MultiplySpectra{lines, response_.as<float>(), length_});
  queue_.fft(fft, lines, FftDirection::kInverse);
}

template <class Stored>
void ViewFilter::store(std::span<FilterItem const> items, int first_group, Extent3 shape) {
  StoreViews<Stored> kernel{.lines = lines_.as<Complex>(),
                            .groups = pass_groups_,
                            .length = length_,
                            .layout = spec_.layout(),
                            .first_group = first_group};
  for (int i = 0; i < shape.slices; ++i) kernel.views[i] = items[i].view;
  queue_.map({shape.slices, ceil_div(shape.rows, kGroupRows), shape.columns}, kernel);
}

}  // namespace halfturn
