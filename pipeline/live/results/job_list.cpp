#include "pipeline/live/results/job_list.h"

#include <algorithm>
#include <atomic>
#include <condition_variable>

namespace halfturn {

class JobList::VolumeJob final : public Job {
 public:
  VolumeJob(std::uint64_t id, VolumeInfo const& info)
      : id_(id), status_{.id = id, .volume = info} {}

  std::uint64_t id() const { return id_; }
  bool ended() const { return ended_; }

  JobStatus status() const override {
    std::scoped_lock const lock(mutex_);
    return status_;
  }

  void cancel() override { cancelled_ = true; }

  bool wait(Duration timeout) const override {
    std::unique_lock lock(mutex_);
    return changed_.wait_for(lock, timeout, [&] { return ended(); });
  }

  void run(std::unique_ptr<VolumeStream> stream, std::shared_ptr<VolumeSink> sink,
           PublishedStates& states) {
    std::optional<Error> failure;
    try {
      deliver(*stream, *sink);
    } catch (std::exception const& error) {
      failure = cluster::error_of(error);
    }
    stream.reset();
    sink.reset();
    if (failure && failure->code() == ErrorCode::kDevice) states.report_fault(failure->what());

    std::scoped_lock const lock(mutex_);
    status_.state = JobState::kSucceeded;
    if (failure) {
      bool const cancelled = failure->code() == ErrorCode::kCancelled;
      status_.state = cancelled ? JobState::kCancelled : JobState::kFailed;
      status_.error_code = failure->code();
      status_.error = failure->what();
    }
    ended_ = true;
    changed_.notify_all();
  }

 private:
  void deliver(VolumeStream& stream, VolumeSink& sink) {
    auto const require_wanted = [&] {
      if (cancelled_) fail(ErrorCode::kCancelled, "job {} was cancelled", id_);
    };
    SolverLog log;
    auto const advance = [&](int slices) {
      std::scoped_lock const lock(mutex_);
      status_.slices_done += slices;
      status_.residuals = log.residuals();
      status_.regularisation = log.regularisation();
      status_.progress = std::min(1.0, std::max<double>(status_.slices_done, log.slices_done()) /
                                           status_.volume.shape.slices);
    };
    stream.observe({require_wanted, [&](SolverStep const& step) {
                      log.add(step);
                      advance(0);
                    }});
    require_wanted();
    sink.begin(stream.info());
    while (std::optional<Slab> const slab = stream.step()) {
      require_wanted();
      sink.write(*slab);
      advance(slab->slices);
      require_wanted();
    }
    sink.finish();
  }

  std::uint64_t id_;
  mutable std::mutex mutex_;
  mutable std::condition_variable changed_;
  JobStatus status_;
  std::atomic<bool> cancelled_{false};
  std::atomic<bool> ended_{false};
};

JobList::~JobList() { close(); }

std::shared_ptr<Job> JobList::start(std::function<std::unique_ptr<VolumeStream>()> const& plan,
                                    std::shared_ptr<VolumeSink> sink) {
  constexpr int kEndedJobsKept = 64;
  std::scoped_lock const starting(start_mutex_);
  if (running() >= max_running_) {
    fail(ErrorCode::kResourceExhausted, "{} jobs are running, which is the limit", max_running_);
  }
  auto stream = plan();

  std::scoped_lock const lock(mutex_);
  auto ended =
      std::ranges::count_if(entries_, [](Entry const& entry) { return entry.job->ended(); });
  entries_.remove_if([&](Entry& entry) {
    if (!entry.job->ended()) return false;
    if (entry.thread.joinable()) entry.thread.join();
    return ended-- >= kEndedJobsKept;
  });
  auto job = std::make_shared<VolumeJob>(++started_, stream->info());
  if (closed_) job->cancel();
  entries_.push_back({job, std::jthread(&VolumeJob::run, job.get(), std::move(stream),
                                        std::move(sink), std::ref(states_))});
  return job;
}

std::shared_ptr<Job> JobList::find(std::uint64_t id) const {
  std::scoped_lock const lock(mutex_);
  for (Entry const& entry : entries_) {
    if (entry.job->id() == id) return entry.job;
  }
  fail(ErrorCode::kNotFound, "there is no job {}", id);
}

std::vector<std::shared_ptr<Job>> JobList::list() const {
  std::scoped_lock const lock(mutex_);
  std::vector<std::shared_ptr<Job>> jobs;
  for (Entry const& entry : entries_) jobs.push_back(entry.job);
  return jobs;
}

int JobList::running() const {
  std::scoped_lock const lock(mutex_);
  return static_cast<int>(
      std::ranges::count_if(entries_, [](Entry const& entry) { return !entry.job->ended(); }));
}

void JobList::close() {
  std::scoped_lock const lock(mutex_);
  closed_ = true;
  for (Entry const& entry : entries_) entry.job->cancel();
}

}  // namespace halfturn
