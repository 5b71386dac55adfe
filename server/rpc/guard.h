#pragma once

// Holds each call to its caller's role. gRPC lets an interceptor see a call but not stop it, so the
// verdict is left on the thread that goes on to run the handler, and `answer` enforces it.

#include <grpcpp/support/server_interceptor.h>
#include <grpcpp/support/status.h>

#include <memory>
#include <string>

namespace grpc {
class ServerContextBase;
}

namespace halfturn::server {

class Access;

/// `access` must outlive the server.
std::unique_ptr<grpc::experimental::ServerInterceptorFactoryInterface> make_guard(Access& access);

// These two concern the call whose handler this thread is running.

/// OK where it may go ahead, and in a server that has no guard.
grpc::Status const& verdict_on_call();

/// Its address, and the names of its token and its certificate.
std::string describe_caller(grpc::ServerContextBase const& context);

}  // namespace halfturn::server
