#include "pipeline/cluster/shared_output.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sstream>

#include "pipeline/io/volume_formats.h"

// On `Topic::kOutput`, a rank sends its description, then slices, and last a count of no slices.
// Rank 0 acknowledges each message of slices once it is written.

namespace halfturn::cluster {
namespace {

constexpr std::size_t kMostBytes = std::size_t{2000} << 20;

/// A line for each thing on which the ranks must agree.
std::string describe(VolumeDescription const& volume) {
  std::string text = fmt::format("shape {} x {} x {}\n", volume.shape.slices, volume.shape.rows,
                                 volume.shape.columns);
  for (auto const& attribute : all_attributes(volume)) {
    std::visit([&](auto const& value) { text += fmt::format("{} {}\n", attribute.first, value); },
               attribute.second);
  }
  return text;
}

[[noreturn]] void give_up() { fail(ErrorCode::kCancelled, "interrupted: nothing was written"); }

class Forwarder final : public VolumeWriter {
 public:
  Forwarder(Ranks& ranks, VolumeDescription const& volume)
      : ranks_(ranks), slice_bytes_(slice_bytes(volume)) {
    if (slice_bytes_ > kMostBytes) {
      fail(ErrorCode::kResourceExhausted, "a slice of {} is more than ranks can exchange, {}",
           format_bytes(slice_bytes_), format_bytes(kMostBytes));
    }
    ranks.send(0, pack(Topic::kOutput, describe(volume)));
  }

  void write(int first_slice, int slices, void const* voxels) override {
    ranks_.send(0, pack(Topic::kOutput, slices, first_slice,
                        std::span(static_cast<std::byte const*>(voxels), slices * slice_bytes_)));
    if (!ranks_.receive(Topic::kOutput, 0, ranks_.stopping())) give_up();
  }

  void commit() override { ranks_.send(0, pack(Topic::kOutput, 0)); }

 private:
  Ranks& ranks_;
  std::size_t slice_bytes_;
};

class Gatherer final : public VolumeWriter {
 public:
  Gatherer(Ranks& ranks, std::unique_ptr<VolumeWriter> output, VolumeDescription const& volume)
      : ranks_(ranks), output_(std::move(output)), description_(describe(volume)) {
    for (int rank = 1; rank < ranks.count(); ++rank) {
      threads_.emplace_back([this, rank] {
        try {
          gather(rank);
        } catch (std::exception const& error) {
          ranks_.report(error);
        }
      });
    }
  }

  ~Gatherer() override { stop_.request_stop(); }

  void write(int first_slice, int slices, void const* voxels) override {
    output_->write(first_slice, slices, voxels);
  }

  void commit() override {
    std::stop_callback const on_stop(ranks_.stopping(), [this] { stop_.request_stop(); });
    threads_.clear();
    ranks_.require_sound();
    if (stop_.stop_requested()) give_up();
    output_->commit();
  }

 private:
  void gather(int rank) {
    auto const next = [&] { return ranks_.receive(Topic::kOutput, rank, stop_.get_token()); };
    if (auto first = next()) require_same(rank, first->text());
    while (auto message = next()) {
      int const slices = message->field<int>();
      if (slices == 0) return;
      int const first_slice = message->field<int>();
      output_->write(first_slice, slices, message->range().data());
      ranks_.send(rank, pack(Topic::kOutput));
    }
  }

  void require_same(int rank, std::string const& description) const {
    if (description == description_) return;
    std::istringstream our_lines(description_);
    std::istringstream their_lines(description);
    std::string ours;
    std::string theirs;
    while (ours == theirs && (our_lines || their_lines)) {
      ours.clear();
      theirs.clear();
      std::getline(our_lines, ours);
      std::getline(their_lines, theirs);
    }
    fail(ErrorCode::kInvalidArgument,
         "the ranks share one job, but {} has '{}' where rank 0 has '{}'. For separate jobs, set "
         "HALFTURN_MPI=off",
         ranks_.name(rank), theirs, ours);
  }

  Ranks& ranks_;
  std::unique_ptr<VolumeWriter> output_;
  std::string description_;
  std::stop_source stop_;
  std::vector<std::jthread> threads_;
};

}  // namespace

void share_job(Ranks& ranks, FileJob& job) {
  job.share = {ranks.rank(), ranks.count()};
  job.wrap_output = [&ranks](VolumeDescription const& volume,
                             OpenOutput const& open) -> std::unique_ptr<VolumeWriter> {
    if (ranks.rank() == 0) return std::make_unique<Gatherer>(ranks, open(), volume);
    return std::make_unique<Forwarder>(ranks, volume);
  };
}

}  // namespace halfturn::cluster
