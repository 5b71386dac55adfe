#include "pipeline/cluster/device_link.h"

#include <algorithm>
#include <bit>

namespace halfturn::cluster {

DeviceLink::DeviceLink(std::shared_ptr<Ranks> ranks, int rank)
    : ranks_(std::move(ranks)), rank_(rank) {
  auto message = ranks_->receive(Topic::kDevice, rank);
  if (!message) fail(ErrorCode::kUnavailable, "{} has left", ranks_->name(rank));
  auto const traits = message->field<DeviceTraits>();
  latest_.memory = message->field<MemoryUse>();
  info_ = {.name = message->text(),
           .device = fmt::format("{} ({})", message->text(), ranks_->name(rank)),
           .default_precision = traits.default_precision,
           .discrete_memory = traits.discrete_memory,
           .cache_bytes = traits.cache_bytes,
           .speeds = traits.speeds};
  listener_ = std::jthread([this](std::stop_token const& stop) { listen(stop); });
}

MemoryUse DeviceLink::memory() const {
  std::scoped_lock const lock(mutex_);
  auto const [budget, used] = latest_.memory;
  return {budget, used - std::min(used, released_bytes_ - latest_.released_bytes)};
}

void DeviceLink::release(std::byte* address, std::size_t bytes) {
  std::scoped_lock const lock(mutex_);
  released_bytes_ += bytes;
  tell({Operation::kRelease}, address);
}

DeviceLink::Ticket DeviceLink::new_ticket() {
  std::promise<std::uint64_t> promise;
  Ticket ticket{new_number(), promise.get_future().share()};
  std::scoped_lock const lock(mutex_);
  if (ending_) {
    promise.set_exception(ending_);
  } else {
    awaited_.emplace(ticket.number, std::move(promise));
  }
  return ticket;
}

void DeviceLink::listen(std::stop_token const& stop) {
  std::string cause;
  try {
    while (auto message = ranks_->receive(Topic::kDevice, rank_, stop)) take(*message);
    cause = ranks_->name(rank_) + " has left";
  } catch (std::exception const& error) {
    cause = error.what();
  }
  std::scoped_lock const lock(mutex_);
  ending_ = std::make_exception_ptr(Error(ErrorCode::kDevice, cause));
  for (auto& [number, promise] : awaited_) promise.set_exception(ending_);
  awaited_.clear();
}

void DeviceLink::take(Message& message) {
  auto const answer = message.field<Answer>();
  if (answer.ticket == 0) {
    auto const data = message.range();
    std::memcpy(std::bit_cast<void*>(answer.value), data.data(), data.size());
    return;
  }
  std::scoped_lock const lock(mutex_);
  latest_ = answer;
  std::promise<std::uint64_t>& promise = awaited_.at(answer.ticket);
  if (answer.refused) {
    promise.set_exception(
        std::make_exception_ptr(Error(static_cast<ErrorCode>(answer.error_code), message.text())));
  } else {
    promise.set_value(answer.value);
  }
  awaited_.erase(answer.ticket);
}

}  // namespace halfturn::cluster
