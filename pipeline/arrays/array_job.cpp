#include "pipeline/arrays/array_job.h"

#include <cstring>
#include <utility>

#include "pipeline/batch/file_job.h"

namespace halfturn {
namespace {

/// What the bench keeps from an earlier call is never the reason why this one does not fit.
template <class Work>
auto with_room(Workbench& bench, Work const& work) {
  try {
    return work();
  } catch (Error const& error) {
    if (error.code() != ErrorCode::kResourceExhausted) throw;
    bench.clear();
    return work();
  }
}

}  // namespace

ArrayJob::ArrayJob(Workbench& bench, ScanArrays const& arrays, FileJob asked)
    : scan_(bench.backend(), arrays, asked.settings.marker_pixels) {
  asked.source = "arrays";
  asked.on_note = [this](std::string const& note) { notes_.push_back(note); };
  asked.remedies = {.values = "minus_log=True for counts or transmission, or minus_log=False",
                    .angles = "the angles",
                    .axis = "rotation_axis, as a column or \"middle\""};
  with_room(bench, [&] {
    notes_.clear();
    judged_ = prepared(bench.backend(), scan_, asked);
    volume_ = describe_prepared(bench, *judged_.scan, judged_.job);
  });
}

void ArrayJob::run(Workbench& bench, ForeignOutput const& output) {
  if (output.view.shape != volume_.shape || output.view.dtype != volume_.dtype) {
    fail(ErrorCode::kInvalidArgument, "the output is not the volume that was described");
  }
  FileJob job = judged_.job;
  job.on_note = [this](std::string const& note) {
    if (std::ranges::count(notes_, note) == 0) notes_.push_back(note);
  };
  auto const fill = [&](int first_slice, int slices, void const* voxels) {
    ArrayView const part = output.view.slices(first_slice, slices);
    std::memcpy(part.data, voxels, part.bytes());
  };
  job.wrap_output = [&](auto const&, auto const&) { return std::make_unique<SliceSink>(fill); };
  if (output.reach.device) job.device_output = output.view;
  if (is_solver(job.settings.reconstruction_algorithm)) {
    job.on_iteration = [this](int, double, double done) { progress_ = done; };
  } else {
    job.on_progress = [this](std::int64_t done, std::int64_t all) {
      progress_ = static_cast<double>(done) / static_cast<double>(all);
    };
  }
  // A small volume comes from the card at once, sooner than threads could be started to bring it.
  constexpr std::size_t kSmallBytes = std::size_t{32} << 20;
  Array<std::byte> staged;
  if (std::size_t const bytes = output.view.bytes();
      !output.reach.device &&
      bytes <= std::min(kSmallBytes, bench.backend().memory().budget / 256)) {
    staged =
        with_room(bench, [&] { return Array<std::byte>(bench.backend(), bench.queue(), bytes); });
    job.device_output = ArrayView{staged.data(), output.view.dtype, output.view.shape};
  }
  with_room(bench, [&] { reconstruct_prepared(bench, *judged_.scan, job, stop_.get_token()); });
  if (staged.size() == 0) return;
  bench.queue().copy(output.view.data, staged.data(), staged.bytes());
  bench.queue().finish();
}

}  // namespace halfturn
