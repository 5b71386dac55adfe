#pragma once

#include <memory>
#include <mutex>
#include <vector>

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

/// Making or destroying an event now and then holds up every thread's calls for milliseconds.
class EventPool {
 public:
  Event take() {
    std::scoped_lock const lock(mutex_);
    if (idle_.empty()) return make_event();
    Event event = std::move(idle_.back());
    idle_.pop_back();
    return event;
  }

  void give_back(Event event) {
    std::scoped_lock const lock(mutex_);
    idle_.push_back(std::move(event));
  }

 private:
  std::mutex mutex_;
  std::vector<Event> idle_;
};

}  // namespace halfturn::gpu
