#include <map>

#include "halfturn/v1/saving.grpc.pb.h"
#include "pipeline/io/volume_formats.h"
#include "server/data_dir.h"
#include "server/features.h"
#include "server/rpc/requests.h"
#include "server/rpc/result_file.h"
#include "server/rpc/serving.h"
#include "server/saving/saving.h"

namespace halfturn::server {
namespace {

constexpr std::size_t kEndedKept = 64;
/// Beyond any scan, and far from where numbers wrap.
constexpr std::uint64_t kMostHalfTurns = std::uint64_t{1} << 62;

class Service final : public Feature, public v1::SavingService::Service {
 public:
  Service(FeatureContext const& context, std::shared_ptr<RingMemory> memory)
      : context_(context), memory_(std::move(memory)) {}

  std::vector<grpc::Service*> services() override { return {this}; }

  void stop() override {
    for (auto const& saving : all()) saving->abandon();
  }

  grpc::Status StartSaving(grpc::ServerContext* context, v1::StartSavingRequest const* request,
                           v1::StartSavingResponse* response) override {
    return answer([&] {
      *response->mutable_saving() = start(*request)->status();
      log_action(*context, "started saving volumes to " + response->saving().paths(0));
    });
  }

  grpc::Status StopSaving(grpc::ServerContext* context, v1::StopSavingRequest const* request,
                          v1::StopSavingResponse* response) override {
    return answer([&] {
      auto chosen = request->id() == 0 ? all() : std::vector{find(request->id())};
      if (request->id() == 0) std::erase_if(chosen, [](auto const& one) { return one->wait({}); });
      for (auto const& saving : chosen) {
        saving->finish();
        *response->add_savings() = saving->status();
        log_action(*context, "stopped saving volumes to " + saving->status().paths(0));
      }
    });
  }

  grpc::Status ListSavings(grpc::ServerContext*, v1::ListSavingsRequest const*,
                           v1::ListSavingsResponse* response) override {
    return answer([&] {
      for (auto const& saving : all()) *response->add_savings() = saving->status();
    });
  }

  grpc::Status WatchSaving(grpc::ServerContext* context, v1::WatchSavingRequest const* request,
                           grpc::ServerWriter<v1::WatchSavingResponse>* writer) override {
    return answer_stream(context_.streams, context, [&](Stream const& stream) {
      auto const saving = find(request->id());
      v1::WatchSavingResponse response;
      for (bool ended = false; !ended; stream.check()) {
        ended = saving->wait(response.has_saving() ? kPollInterval : Duration::zero());
        v1::Saving const now = saving->status();
        if (!ended && response.has_saving() &&
            now.next_half_turn() == response.saving().next_half_turn()) {
          continue;
        }
        *response.mutable_saving() = now;
        stream.write(*writer, response);
      }
    });
  }

 private:
  std::shared_ptr<Saving> start(v1::StartSavingRequest const& request) {
    if (std::max(request.start(), request.count()) > kMostHalfTurns) {
      fail(ErrorCode::kInvalidArgument, "start and count must be at most {}", kMostHalfTurns);
    }
    WatchRequest const watch{
        .volume = from_proto(request.volume(), "volume"),
        .start = request.has_start() ? std::optional(request.start()) : std::nullopt,
        .count = request.count()};
    auto const path = context_.data_dir.new_file("output", without_slash(request.output()));
    std::scoped_lock const lock(mutex_);
    std::vector<std::uint64_t> ended;
    for (auto const& [id, saving] : savings_) {
      if (saving->wait({})) {
        ended.push_back(id);
      } else if (saving->status().paths(0) == path) {
        fail(ErrorCode::kAlreadyExists, "saving {} is writing {} already", id, path.string());
      }
    }
    for (std::size_t i = 0; i + kEndedKept < ended.size(); ++i) savings_.erase(ended[i]);
    auto saving = std::make_shared<Saving>(started_ + 1, context_.engine, memory_, path,
                                           compression_named(request.compression()), watch);
    return savings_[++started_] = std::move(saving);
  }

  std::shared_ptr<Saving> find(std::uint64_t id) const {
    std::scoped_lock const lock(mutex_);
    auto const found = savings_.find(id);
    if (found == savings_.end()) fail(ErrorCode::kNotFound, "there is no saving {}", id);
    return found->second;
  }

  std::vector<std::shared_ptr<Saving>> all() const {
    std::scoped_lock const lock(mutex_);
    std::vector<std::shared_ptr<Saving>> savings;
    savings.reserve(savings_.size());
    for (auto const& [id, saving] : savings_) savings.push_back(saving);
    return savings;
  }

  FeatureContext context_;
  std::shared_ptr<RingMemory> memory_;
  mutable std::mutex mutex_;
  std::uint64_t started_ = 0;
  std::map<std::uint64_t, std::shared_ptr<Saving>> savings_;
};

}  // namespace

std::unique_ptr<Feature> make_saving_service(FeatureContext const& context,
                                             std::shared_ptr<RingMemory> memory) {
  return std::make_unique<Service>(context, std::move(memory));
}

}  // namespace halfturn::server
