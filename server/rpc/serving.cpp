#include "server/rpc/serving.h"

#include <new>
#include <thread>

#include "server/log.h"
#include "server/rpc/guard.h"

namespace halfturn::server {
namespace {

/// A message may quote what a client sent, and gRPC drops a status of more than a few KiB.
grpc::Status refusal(grpc::StatusCode code, std::string_view message) {
  constexpr std::size_t kLongest = 1000;
  if (message.size() <= kLongest) return {code, std::string(message)};
  auto end = kLongest;
  while (end > 0 && (message[end] & 0xC0) == 0x80) --end;  // Not within a UTF-8 character.
  return {code, std::string(message.substr(0, end)) + "..."};
}

}  // namespace

grpc::StatusCode status_code(ErrorCode code) {
  switch (code) {
    case ErrorCode::kInvalidArgument:
      return grpc::INVALID_ARGUMENT;
    case ErrorCode::kFailedPrecondition:
      return grpc::FAILED_PRECONDITION;
    case ErrorCode::kNotFound:
      return grpc::NOT_FOUND;
    case ErrorCode::kAlreadyExists:
      return grpc::ALREADY_EXISTS;
    case ErrorCode::kResourceExhausted:
      return grpc::RESOURCE_EXHAUSTED;
    case ErrorCode::kCancelled:
      return grpc::CANCELLED;
    case ErrorCode::kUnavailable:
      return grpc::UNAVAILABLE;
    default:
      return grpc::INTERNAL;
  }
}

grpc::Status answer(std::function<void()> const& body) {
  if (!verdict_on_call().ok()) return verdict_on_call();
  try {
    body();
    return grpc::Status::OK;
  } catch (Error const& error) {
    return refusal(status_code(error.code()), error.what());
  } catch (std::bad_alloc const&) {
    return {grpc::RESOURCE_EXHAUSTED, "the daemon's machine is out of memory"};
  } catch (std::exception const& error) {
    log(Severity::kError, fmt::format("a call failed: {}", error.what()));
    return refusal(grpc::INTERNAL, error.what());
  }
}

void log_action(grpc::ServerContext const& context, std::string_view action) {
  log(Severity::kInfo, fmt::format("{} (asked by {})", action, describe_caller(context)));
}

void Stream::check() const {
  if (streams_.stopping()) fail(ErrorCode::kUnavailable, "halfturn is stopping");
  if (context_.IsCancelled()) fail(ErrorCode::kCancelled, "the client has gone");
}

void Stream::sleep_until(Instant time) const {
  for (check(); Instant::clock::now() < time; check()) {
    std::this_thread::sleep_until(std::min(time, Instant::clock::now() + kPollInterval));
  }
}

grpc::Status answer_stream(Streams& streams, grpc::ServerContext* context,
                           std::function<void(Stream const&)> const& body) {
  if (!streams.try_enter()) {
    return {grpc::RESOURCE_EXHAUSTED,
            fmt::format("the daemon has {} open streams, which is its limit", Streams::kLimit)};
  }
  auto status = answer([&] { body(Stream(streams, *context)); });
  streams.leave();
  return status;
}

}  // namespace halfturn::server
