#pragma once

#include <memory>

#include "gpu/runtime/check.h"

namespace halfturn::gpu {

template <auto destroy>
struct Destroy {
  template <class T>
  void operator()(T* handle) const {
    destroy(handle);  // It fails only after a fault that has been reported already.
  }
};

using Stream = std::unique_ptr<CUstream_st, Destroy<cudaStreamDestroy>>;
using Event = std::unique_ptr<CUevent_st, Destroy<cudaEventDestroy>>;
using Pool = std::unique_ptr<CUmemPoolHandle_st, Destroy<cudaMemPoolDestroy>>;

/// A stream that never waits for the default one. Lower priorities are more urgent.
inline Stream make_stream(int priority) {
  cudaStream_t stream = nullptr;
  check(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, priority), "making a stream");
  return Stream(stream);
}

inline Event make_event() {
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming | cudaEventBlockingSync),
        "making an event");
  return Event(event);
}

}  // namespace halfturn::gpu
