#include "clients/cli/interrupt.h"

#include <pthread.h>

#include <atomic>
#include <chrono>
#include <csignal>
#include <thread>

#include "pipeline/core/error.h"

namespace halfturn::cli {
namespace {

std::atomic<bool> handled = false;
std::stop_source source;

void await_signals(sigset_t signals, std::stop_source const& stop) {
  using Clock = std::chrono::steady_clock;
  int number = 0;
  sigwait(&signals, &number);
  if (handled) {
    auto const first = Clock::now();
    stop.request_stop();
    // make and timeout pass on a signal that the whole process group got as well.
    while (Clock::now() - first < std::chrono::milliseconds(500)) sigwait(&signals, &number);
  }
  std::signal(number, SIG_DFL);
  pthread_sigmask(SIG_UNBLOCK, &signals, nullptr);
  std::raise(number);
}

}  // namespace

void route_signals() {
  std::signal(SIGXFSZ, SIG_IGN);  // A file size limit then fails the write, like a full disk.
  sigset_t signals;
  sigemptyset(&signals);
  sigaddset(&signals, SIGINT);
  sigaddset(&signals, SIGTERM);
  struct sigaction hangup{};
  sigaction(SIGHUP, nullptr, &hangup);
  if (hangup.sa_handler != SIG_IGN) sigaddset(&signals, SIGHUP);  // Ignored under nohup.
  pthread_sigmask(SIG_BLOCK, &signals, nullptr);
  // It owns all that it touches, and lives as long as the process.
  std::thread(await_signals, signals, source).detach();
}

std::stop_token interruption() {
  handled = true;
  return source.get_token();
}

void throw_if_interrupted() {
  if (source.stop_requested()) fail(ErrorCode::kCancelled, "interrupted");
}

}  // namespace halfturn::cli
