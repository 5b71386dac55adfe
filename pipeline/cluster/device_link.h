#pragma once

#include <atomic>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "pipeline/cluster/device_protocol.h"
#include "pipeline/cluster/ranks.h"

namespace halfturn::cluster {

/// Rank 0's end of the talk with one device: sends orders, and takes in the answers. Thread-safe.
class DeviceLink {
 public:
  struct Ticket {
    std::uint64_t number = 0;
    std::shared_future<std::uint64_t> answer;
  };

  /// Waits for the device to introduce itself.
  DeviceLink(std::shared_ptr<Ranks> ranks, int rank);

  BackendInfo const& info() const { return info_; }
  /// As of the last answer, less what has been released since.
  MemoryUse memory() const;

  std::uint64_t new_number() { return ++numbers_; }

  template <class... Fields>
  void tell(Order const& order, Fields const&... fields) {
    ranks_->send(rank_, pack(Topic::kDevice, order, fields...));
  }

  template <class... Fields>
  Ticket ask(Order order, Fields const&... fields) {
    Ticket ticket = new_ticket();
    order.ticket = ticket.number;
    tell(order, fields...);
    return ticket;
  }

  void release(std::byte* address, std::size_t bytes);

 private:
  Ticket new_ticket();
  void listen(std::stop_token const& stop);
  void take(Message& message);

  std::shared_ptr<Ranks> ranks_;
  int rank_;
  BackendInfo info_;
  std::atomic<std::uint64_t> numbers_ = 0;

  mutable std::mutex mutex_;
  std::map<std::uint64_t, std::promise<std::uint64_t>> awaited_;
  Answer latest_;
  std::size_t released_bytes_ = 0;
  std::exception_ptr ending_;  ///< Once it is set, no download writes to our memory.
  std::jthread listener_;
};

}  // namespace halfturn::cluster
