#include "pipeline/batch/file_calibration.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

namespace halfturn {
namespace {

/// For a scan without flats: 1 where it looks normalised, and else what its air seems to read.
float guess_flat_level(ScanReader const& scan, int projection) {
  FrameFormat const& format = scan.info().format;
  std::vector<float> pixels(static_cast<std::size_t>(format.rows) * format.columns);
  scan.read({&projection, 1}, 0, format.rows, DType::kFloat32,
            reinterpret_cast<std::byte*>(pixels.data()));
  std::erase_if(pixels, [](float value) { return !std::isfinite(value); });
  if (pixels.empty()) return 1;
  auto const bright = pixels.begin() + std::ssize(pixels) * 99 / 100;
  std::ranges::nth_element(pixels, bright);
  return format.dtype == DType::kFloat32 && *bright < 2 ? 1 : *bright;
}

}  // namespace

FileCalibration::FileCalibration(ScanReader const& scan, FileJob const& job, FilterSpec const& band,
                                 std::vector<int> first_rows)
    : scan_(scan),
      job_(job),
      raw_(band.raw),
      marker_pixels_(band.marker_pixels),
      first_rows_(std::move(first_rows)),
      darks_(scan.info().frames_of(FrameType::kDark)),
      flats_(scan.info().frames_of(FrameType::kFlat)),
      flat_series_(
          file_flats(scan.info(), job.settings.flat_linear && job.settings.flat_correction)),
      used_(band.corrections.needs_flats() ||
            (band.corrections.flat_correction && !flats_.empty())) {
  if (used_) return;
  darks_.clear();
  flats_.clear();
}

std::vector<BandRequest> FileCalibration::requests() const {
  if (!used_) return {};
  FrameFormat const format{raw_.rows, raw_.columns, scan_.info().reference_dtype};
  std::vector<BandRequest> all;
  for (int const first_row : first_rows_) {
    all.push_back({darks_, first_row, format});
    for (std::vector<int> const& series : flat_series_.series)
      all.push_back({series, first_row, format});
  }
  return all;
}

void FileCalibration::add_guessed_flat(Backend& backend, Queue& queue, int projection,
                                       ReferenceMean& flats) const {
  float const level = guess_flat_level(scan_, projection);
  job_.note(
      fmt::format("the file has no flats: taking the open beam as {:.6g} everywhere, so values "
                  "may have an offset and rings",
                  level));
  std::vector<float> const pixels(raw_.bytes() / size_of(raw_.dtype), level);
  auto const frame = Array<float>::of(backend, queue, pixels);
  auto const [rows, columns, dtype] = raw_;
  flats.add(queue, FrameFormat{rows, columns, DType::kFloat32}.frame_in(frame.data()));
}

std::vector<Calibration> FileCalibration::calibrate(Backend& backend, BandReader& reader,
                                                    Queue& queue, int projection,
                                                    std::function<void()> const& poll) const {
  if (!used_) return {};
  auto const [rows, columns, dtype] = raw_;
  ReferenceMean darks(backend, rows, columns, marker_pixels_);
  ReferenceMean flats(backend, rows, columns, marker_pixels_);
  DrainOnExit const drain(queue);
  if (darks_.empty()) job_.note("the file has no darks: taking the dark level as 0");
  if (flats_.empty()) add_guessed_flat(backend, queue, projection, flats);
  if (flat_series_.series.size() == 2 && flats_.back() < flat_series_.places[1].last_before) {
    job_.note(
        "the file does not say when its flats were taken: flat-linear takes the first half as "
        "before the scan, and the rest as after it");
  }
  std::vector<Calibration> calibrations;
  std::vector<std::int64_t> bad_pixels(flat_series_.series.size());
  PixelMask const& mask = job_.settings.masked_pixels;
  auto const take_mean = [&](ReferenceMean& mean) {
    reader.take(queue, [&](std::size_t first, std::span<ConstArrayView const> frames) {
      if (first == 0) mean.clear();
      for (ConstArrayView const frame : frames) mean.add(queue, frame);
    });
  };
  for (int const first_row : first_rows_) {
    poll();
    take_mean(darks);
    for (std::int64_t& bad : bad_pixels) {
      take_mean(flats);
      Calibration& made = calibrations.emplace_back(backend, queue, &darks, flats);
      bad += made.bad_pixels();
      if (!mask.boxes.empty()) made = made.masked(backend, queue, mask, first_row);
    }
  }
  require_usable_references(std::ranges::max(bad_pixels),
                            std::int64_t{rows} * columns * std::ssize(first_rows_));
  return calibrations;
}

FlatBlend FileCalibration::flats_of(int projection, int band,
                                    std::span<Calibration const> calibrations) const {
  if (calibrations.empty()) return {};
  auto const of_band = calibrations.subspan(band * flat_series_.series.size());
  auto const [earlier, later, share] =
      flats_around(flat_series_.places, flat_series_.place_of(scan_.info(), projection));
  return {&of_band[earlier], later != earlier ? &of_band[later] : nullptr, share};
}

}  // namespace halfturn
