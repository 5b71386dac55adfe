#pragma once

#include <memory>

#include "gpu/kernels/launch.h"
#include "gpu/runtime/allocator.h"
#include "gpu/runtime/fft_plans.h"
#include "gpu/runtime/step_compiler.h"

namespace halfturn::gpu {

/// What a backend shares with its queues.
struct Device {
  Card card;
  std::shared_ptr<Allocator> allocator;
  FftPlans fft_plans;
  BlockShapes blocks;
  CompiledSteps steps;
  std::shared_ptr<EventPool> events = std::make_shared<EventPool>();
};

std::unique_ptr<Queue> make_cuda_queue(std::shared_ptr<Device> device, Priority priority);

}  // namespace halfturn::gpu
