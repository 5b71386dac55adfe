#include "pipeline/engine/bulletin.h"

#include <algorithm>

namespace halfturn {
namespace {

constexpr Duration kLogInterval = std::chrono::seconds(2);
constexpr int kLogBurst = 10;

}  // namespace

template <class Change>
void Bulletin::change(Change apply) {
  {
    std::scoped_lock const lock(mutex_);
    apply();
  }
  changed_.notify_all();
}

Bulletin::Contents Bulletin::read() const {
  std::scoped_lock const lock(mutex_);
  return contents_;
}

// States are swapped out, so that the old one's many slots are released after the lock.

void Bulletin::announce(std::shared_ptr<WindowState const> state) {
  change([&] { contents_.announced.swap(state); });
}

void Bulletin::publish(std::shared_ptr<WindowState const> state, std::uint64_t answered) {
  change([&] {
    if (state) contents_.answered = answered;
    contents_.published.swap(state);
  });
}

void Bulletin::set_clamped_pixels(std::uint64_t pixels) {
  std::scoped_lock const lock(mutex_);
  contents_.clamped_pixels = pixels;
}

void Bulletin::report_fault(std::string const& message) {
  change([&] {
    if (contents_.fault.empty()) contents_.fault = message;
  });
  log(Severity::kError, message);
}

void Bulletin::stop() {
  change([&] { contents_.stopped = true; });
}

Bulletin::Contents Bulletin::wait_until(std::function<bool(Contents const&)> const& ready) const {
  std::unique_lock lock(mutex_);
  changed_.wait(lock,
                [&] { return contents_.stopped || !contents_.fault.empty() || ready(contents_); });
  if (!contents_.fault.empty()) fail(ErrorCode::kDevice, "{}", contents_.fault);
  if (contents_.stopped) fail(ErrorCode::kUnavailable, "the engine has stopped");
  return contents_;
}

void Bulletin::require_running() const {
  wait_until([](Contents const&) { return true; });
}

void Bulletin::log(Severity severity, std::string const& message) {
  if (!log_) return;
  {
    Instant const now = std::chrono::steady_clock::now();
    std::scoped_lock const lock(mutex_);
    Instant& debt = log_debt_[static_cast<std::size_t>(severity)];
    if (debt > now + kLogBurst * kLogInterval) return;
    debt = std::max(debt, now) + kLogInterval;
  }
  log_(severity, message);
}

}  // namespace halfturn
