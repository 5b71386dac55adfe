#include "server/rpc/guard.h"

#include <fmt/core.h>
#include <grpcpp/security/auth_context.h>
#include <grpcpp/server_context.h>

#include <algorithm>
#include <array>

#include "server/access.h"
#include "server/http/bridge.h"

namespace halfturn::server {
namespace {

namespace experimental = grpc::experimental;

thread_local grpc::Status verdict;
thread_local std::string token_name;

std::string metadata(grpc::ServerContextBase const& context, char const* key) {
  auto const found = context.client_metadata().find(key);
  if (found == context.client_metadata().end()) return {};
  return {found->second.begin(), found->second.end()};
}

/// A method's verb says whether it changes anything. One with a new verb is taken to.
Role role_for(std::string_view path) {
  if (!path.starts_with('/') || path.starts_with("/grpc.")) return Role::kNone;  // Health, schema.
  constexpr std::array kReading{"Describe", "Find",        "Get",   "List",
                                "Read",     "Reconstruct", "Sweep", "Watch"};
  std::string_view const name = path.substr(path.rfind('/') + 1);
  bool const reads =
      std::ranges::any_of(kReading, [&](auto verb) { return name.starts_with(verb); });
  return reads ? Role::kRead : Role::kControl;
}

/// Logs a refused call, and makes it fail even if its handler were not to use `answer`.
class Refusal final : public experimental::Interceptor {
 public:
  Refusal(Access& access, experimental::ServerRpcInfo& call) : access_(access), call_(call) {}

  void Intercept(experimental::InterceptorBatchMethods* batch) override {
    using Hook = experimental::InterceptionHookPoints;
    if (batch->QueryInterceptionHookPoint(Hook::POST_RECV_INITIAL_METADATA)) {
      access_.log_refusal(call_.method(), describe_caller(*call_.server_context()),
                          status_.error_message());
    }
    if (batch->QueryInterceptionHookPoint(Hook::PRE_SEND_STATUS)) batch->ModifySendStatus(status_);
    batch->Proceed();
  }

 private:
  Access& access_;
  experimental::ServerRpcInfo& call_;
  grpc::Status status_ = verdict;
};

class Guard final : public experimental::ServerInterceptorFactoryInterface {
 public:
  explicit Guard(Access& access) : access_(access) {}

  experimental::Interceptor* CreateServerInterceptor(experimental::ServerRpcInfo* call) override {
    verdict = grpc::Status::OK;
    Role const needed = role_for(call->method());
    if (needed == Role::kNone) return nullptr;
    Caller const caller = access_.identify(metadata(*call->server_context(), "authorization"));
    token_name = caller.token_name;
    if (caller.role >= needed) return nullptr;
    verdict = {token_name.empty() ? grpc::UNAUTHENTICATED : grpc::PERMISSION_DENIED,
               caller.refusal};
    return new Refusal(access_, *call);
  }

 private:
  Access& access_;
};

}  // namespace

std::unique_ptr<experimental::ServerInterceptorFactoryInterface> make_guard(Access& access) {
  return std::make_unique<Guard>(access);
}

grpc::Status const& verdict_on_call() { return verdict; }

std::string describe_caller(grpc::ServerContextBase const& context) {
  std::string caller = context.peer();
  if (!caller.starts_with("ip")) {  // Only the bridge calls from within the process.
    caller = "a viewer at " + metadata(context, kBridgePeerKey);
  } else if (auto const tls = context.auth_context()) {
    for (auto const& name : tls->FindPropertyValues("x509_common_name")) {
      caller += fmt::format(", certificate '{}'", std::string_view(name.data(), name.size()));
    }
  }
  return token_name.empty() ? caller : fmt::format("{}, token '{}'", caller, token_name);
}

}  // namespace halfturn::server
