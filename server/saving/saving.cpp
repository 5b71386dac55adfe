#include "server/saving/saving.h"

#include "server/log.h"
#include "server/rpc/requests.h"
#include "server/rpc/serving.h"

namespace halfturn::server {
namespace {

using namespace std::chrono_literals;

constexpr char const* kRunning = "saving";
/// How long a saving that has been stopped waits for a half-turn that lacks its flats, or memory.
constexpr Duration kPatienceAtTheEnd = 6s;

}  // namespace

Saving::Saving(std::uint64_t id, Engine& engine, std::shared_ptr<RingMemory> memory,
               std::filesystem::path const& path, OutputCompression compression,
               WatchRequest const& request)
    : id_(id),
      engine_(engine),
      files_(path, compression),
      watch_(engine.watch_volumes(shared_among_ranks(request, compression))),
      ring_(std::in_place, std::move(memory), VolumeBlock::Kind::kPinned, 2) {
  files_.begin(watch_->position(), request.count);
  publish();
  thread_ = std::jthread([this](std::stop_token const& stop) { run(stop); });
}

WatchRequest Saving::shared_among_ranks(WatchRequest request, OutputCompression compression) {
  if (!engine_.crew()) return request;
  request.compression = compression;
  request.open_output = [this](VolumeInfo const& volume) {
    return files_.next_volume(to_proto(volume));
  };
  return request;
}

std::uint64_t Saving::completed() const { return engine_.status().window.completed_spans; }

void Saving::finish() { end_ = std::min(end_.load(), completed()); }

bool Saving::wait(Duration timeout) const {
  std::unique_lock lock(mutex_);
  return changed_.wait_for(lock, timeout, [&] { return status_.state() != kRunning; });
}

v1::Saving Saving::status() const {
  std::scoped_lock const lock(mutex_);
  return status_;
}

void Saving::publish() {
  std::scoped_lock const lock(mutex_);
  status_ = files_.progress();
  status_.set_id(id_);
  status_.set_state(kRunning);
}

void Saving::wait_for_writing() {
  if (writing_.valid()) writing_.get();
}

void Saving::write(VolumeInfo const& volume) {
  if (engine_.crew()) {  // The ranks have written it.
    publish();
    return;
  }
  VolumeRing::Loan loan = ring_->lend();
  wait_for_writing();
  writing_ = std::async(std::launch::async, [this, header = to_proto(volume), loan] {
    files_.add(header, loan.block->bytes());
    ring_->give_back(loan.number);
    publish();
  });
}

void Saving::save(std::stop_token const& stop) {
  auto const poll = [&] {
    if (stop.stop_requested()) fail(ErrorCode::kUnavailable, "the daemon was stopped");
  };
  auto const place = [&](std::size_t bytes) { return ring_->place(bytes); };
  for (Instant wanted = Instant::clock::now(); !watch_->done() && watch_->position() < end_;) {
    poll();
    VolumeWatch::Step const step = watch_->next(kPollInterval, place, poll);
    if (auto const* volume = std::get_if<VolumeInfo>(&step)) {
      write(*volume);
    } else {
      wait_for_writing();
      if (auto const* missed = std::get_if<MissedHalfTurns>(&step)) {
        files_.miss_up_to(missed->first + missed->count, missed->reason);
        publish();
      }
    }
    if (step.index() > 0 || end_ == std::numeric_limits<std::uint64_t>::max()) {
      wanted = Instant::clock::now();
    } else if (Instant::clock::now() - wanted > kPatienceAtTheEnd) {
      files_.miss_up_to(end_, "it could not be made yet when the saving was stopped");
      break;
    }
  }
}

void Saving::run(std::stop_token const& stop) {
  grpc::Status outcome = answer([&] { save(stop); });
  auto const then = [&](std::function<void()> const& step) {
    if (grpc::Status const status = answer(step); outcome.ok()) outcome = status;
  };
  // A daemon that stops while the saving waits for the next half-turn has cost it nothing.
  if (outcome.error_code() == grpc::UNAVAILABLE && watch_->position() >= completed()) outcome = {};
  then([&] { wait_for_writing(); });
  if (!outcome.ok()) {
    then([&] { files_.miss_up_to(std::min(end_.load(), completed()), outcome.error_message()); });
  }
  then([&] { files_.close(); });
  watch_.reset();

  publish();
  v1::Saving const& saved = files_.progress();
  log(outcome.ok() && saved.missed() == 0 ? Severity::kInfo : Severity::kWarning,
      fmt::format("saved {} volumes to {}, and missed {}{}{}", saved.volumes(), saved.paths(0),
                  saved.missed(), outcome.ok() ? "" : ": ", outcome.error_message()));
  std::unique_lock lock(mutex_);
  status_.set_state(outcome.ok() ? "complete" : "failed");
  status_.set_error_code(outcome.error_code());
  status_.set_error(outcome.error_message());
  lock.unlock();
  changed_.notify_all();
  ring_.reset();  // Unpinning takes long, and the series is whole without it.
}

}  // namespace halfturn::server
