#pragma once

// What the clients of all services share. This header includes gRPC: keep it to .cpp files.

#include <grpcpp/channel.h>
#include <grpcpp/client_context.h>
#include <grpcpp/support/status.h>
#include <grpcpp/support/sync_stream.h>

#include <functional>
#include <memory>
#include <stop_token>

#include "clients/cpp/connection.h"

namespace halfturn::client {

/// One call's context, which the connection's stop token cancels.
class Call {
 public:
  /// A call that is not a stream has a minute to be answered.
  Call(Connection const& connection, bool stream);

  grpc::ClientContext* context() { return &context_; }

  /// Throws `RpcError` for any status but OK.
  void check(grpc::Status const& status) const;

 private:
  Connection const& connection_;
  grpc::ClientContext context_;
  std::stop_callback<std::function<void()>> cancel_;
};

/// As in `unary(connection, &v1::AcquisitionService::Stub::GetStatus, request)`.
template <class Stub, class Request, class Response>
Response unary(Connection const& connection,
               grpc::Status (Stub::*method)(grpc::ClientContext*, Request const&, Response*),
               Request const& request) {
  Stub stub(connection.channel());
  Call call(connection, /*stream=*/false);
  Response response;
  call.check((stub.*method)(call.context(), request, &response));
  return response;
}

/// Gives each response to `receive`, until the stream ends or `receive` returns false or throws.
template <class Stub, class Request, class Response, class Receive>
void stream(Connection const& connection,
            std::unique_ptr<grpc::ClientReader<Response>> (Stub::*method)(grpc::ClientContext*,
                                                                          Request const&),
            Request const& request, Receive const& receive) {
  Stub stub(connection.channel());
  Call call(connection, /*stream=*/true);
  auto const reader = (stub.*method)(call.context(), request);
  // Leaving early destroys the context, which cancels the call.
  for (Response response; reader->Read(&response);) {
    if (!receive(response)) return;
  }
  call.check(reader->Finish());
}

}  // namespace halfturn::client
