#include <algorithm>
#include <array>

#include "gpu/cuda_queue.h"
#include "pipeline/compute/cuda_module.h"
#include "pipeline/compute/tuning.h"

namespace halfturn::gpu {
namespace {

/// Leaves room for kernels' code, cuFFT's and the queues' tables, and the pool's rounding.
std::size_t default_budget(Card const& card) {
  return card.free_bytes -
         std::min(card.free_bytes / 2, std::max(card.free_bytes / 20, std::size_t{512} << 20));
}

/// From `halfturn-bench cost_model` on an H100, each scaled by what bounds it on this card.
BackendSpeeds speeds_of(Card const& card) {
  double const cycles = card.multiprocessors * (card.clock_hz > 0 ? card.clock_hz : 1.98e9);
  double const arithmetic = cycles / (132 * 1.98e9);
  double const memory = card.memory_bytes_per_s > 0 ? card.memory_bytes_per_s / 3.35e12 : 1;
  constexpr std::array kFloat16{3e12, 13.5e12, 22.5e12};  // By `TensorCores`.
  double float16 = arithmetic * kFloat16.at(static_cast<std::size_t>(card.tensor_cores));
  // Outside the data centre's chips, a multiprocessor may add only 256 products a cycle in float32,
  // and an update takes 8.
  bool const full_rate =
      card.generation == 80 || card.generation == 90 || card.generation / 10 == 10;
  if (!full_rate) float16 = std::min(float16, cycles * 256 / 8);
  return {.direct_float16 = float16,
          .direct_float32 = arithmetic * 1.9e12,
          .fourier_samples = std::min(arithmetic, memory) * 230e9,
          .fourier_voxels = std::min(arithmetic, memory) * 118e9};
}

constexpr std::array<std::string_view, 3> kFamilies{"none", "warp", "warpgroup"};

std::vector<KernelChoice> choices_of(Device const& device) {
  auto const newest = static_cast<std::size_t>(device.card.tensor_cores);
  return {{"tensor-cores",
           std::string(kFamilies.at(newest)),
           {kFamilies.begin(), kFamilies.begin() + newest + 1}},
          {"stack-block-rows", std::to_string(device.blocks.stack_rows), {"8", "16"}},
          {"map-block-threads", std::to_string(device.blocks.map_threads), {"64", "128", "256"}}};
}

class CudaBackend final : public Backend {
 public:
  explicit CudaBackend(BackendOptions const& options) {
    Card const& card = device_->card = Card::open(options.device);
    device_->allocator = std::make_shared<Allocator>(
        card, options.memory_limit > 0 ? std::min(options.memory_limit, card.free_bytes)
                                       : default_budget(card));
    info_ = {.name = "cuda",
             .device = card.name,
             .default_precision = DType::kFloat16,
             .discrete_memory = true,
             // On a card with a small cache, launches would cost more than the cache saves.
             .cache_bytes = card.pass_bytes(),
             .speeds = speeds_of(card)};
    tuning_ = {choices_of(*device_), info_.speeds};
  }

  BackendInfo const& info() const override { return info_; }
  MemoryUse memory() const override { return device_->allocator->use(); }

  Buffer allocate(std::size_t bytes, Memory memory) override {
    Allocator& allocator = *device_->allocator;
    return memory == Memory::kDevice ? allocator.device(bytes) : allocator.pinned(bytes);
  }

  ExportedMemory allocate_exported(std::size_t bytes) override {
    return device_->allocator->exported(bytes);
  }

  std::shared_ptr<void> pin(std::span<std::byte> memory) override {
    return device_->allocator->pin(memory);
  }

  std::unique_ptr<Queue> make_queue(Priority priority) override {
    return make_cuda_queue(device_, priority);
  }

  void const* compile(std::string const& source) override {
    return device_->steps.find(device_->card, source);
  }

  std::size_t fft_work_bytes(FftShape const& shape) const override {
    device_->card.select();
    std::size_t bytes = 0;
    device_->fft_plans.with_plan(shape, [&](FftPlan const& plan) { bytes = plan.work_bytes(); });
    return bytes;
  }

  Tuning tuning() const override { return tuning_; }

  void tune(Tuning const& tuning) override {
    tuning_.adopt(tuning);
    info_.speeds = tuning_.speeds;
    device_->card.tensor_cores = static_cast<TensorCores>(
        std::ranges::find(kFamilies, tuning_.value_of("tensor-cores")) - kFamilies.begin());
    device_->blocks = {std::stoi(tuning_.value_of("map-block-threads")),
                       std::stoi(tuning_.value_of("stack-block-rows"))};
  }

 private:
  std::shared_ptr<Device> device_ = std::make_shared<Device>();
  BackendInfo info_;
  Tuning tuning_;
};

}  // namespace
}  // namespace halfturn::gpu

extern "C" [[gnu::visibility("default")]] halfturn::Backend* halfturn_make_backend(
    halfturn::BackendOptions const& options) {
  return new halfturn::gpu::CudaBackend(options);
}

static_assert(std::is_same_v<decltype(halfturn_make_backend), halfturn::MakeBackendFunction>);
