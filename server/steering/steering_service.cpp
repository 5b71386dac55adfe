#include <algorithm>
#include <set>

#include "halfturn/v1/steering.grpc.pb.h"
#include "pipeline/recording/event_log.h"
#include "pipeline/steering/monitor_stage.h"
#include "server/log.h"
#include "server/rpc/serving.h"
#include "server/state/formats.h"
#include "server/steering/messages.h"
#include "server/steering/services.h"

namespace halfturn::server {
namespace {

/// How long a read that does not follow waits for the half-turns that have already come.
constexpr Duration kCatchUpTime = std::chrono::seconds(5);

/// Says that the events before `resume` are lost: `count` of them, or 0 where that is not known.
v1::WatchEventsResponse gap(std::uint64_t resume, std::uint64_t count, std::string const& message) {
  v1::WatchEventsResponse response;
  v1::Event& event = *response.mutable_event();
  event.set_number(resume - 1);
  event.set_kind("gap");
  *event.mutable_time() = to_proto(std::chrono::system_clock::now());
  event.set_message(message);
  event.set_count(count);
  response.set_next_number(resume);
  return response;
}

/// Returns their names.
std::set<std::string> restore_monitors(StateFolder& state, MonitorStage& monitors) {
  std::set<std::string> names;
  state.restore(kMonitorsFile, [&](std::filesystem::path const& path) {
    for (MonitorSpec const& spec : read_saved_monitors(path)) {
      monitors.add(spec);
      names.insert(spec.name);
      log(Severity::kInfo, "restored the monitor " + spec.name);
    }
  });
  return names;
}

class Service final : public v1::SteeringService::Service {
 public:
  Service(SteeringParts parts, Streams& streams, StateFolder& state)
      : parts_(std::move(parts)),
        streams_(streams),
        restored_(restore_monitors(state, parts_.monitors)),
        keeper_(state, kMonitorsFile,
                [this] { return monitors_contents(parts_.monitors.statuses()); }) {}

  grpc::Status CreateMonitor(grpc::ServerContext* context, v1::CreateMonitorRequest const* request,
                             v1::CreateMonitorResponse* response) override {
    return answer([&] {
      MonitorSpec const spec = from_proto(request->monitor());
      if (spec.capture) require_recorder(parts_.recorder);
      response->set_next_event(parts_.log.next_number());
      *response->mutable_monitor() = add(spec);
      log_action(*context, "added the monitor " + spec.name);
      keeper_.sync();
    });
  }

  grpc::Status ListMonitors(grpc::ServerContext*, v1::ListMonitorsRequest const*,
                            v1::ListMonitorsResponse* response) override {
    return answer([&] {
      for (auto const& status : parts_.monitors.statuses_at_present_crop()) {
        *response->add_monitors() = to_proto(status);
      }
    });
  }

  grpc::Status DeleteMonitor(grpc::ServerContext* context, v1::DeleteMonitorRequest const* request,
                             v1::DeleteMonitorResponse*) override {
    return answer([&] {
      {
        std::scoped_lock const lock(mutex_);
        parts_.monitors.remove(request->name());
        restored_.erase(request->name());
      }
      log_action(*context, "removed the monitor " + request->name());
      keeper_.sync();
    });
  }

  grpc::Status WatchEvents(grpc::ServerContext* context, v1::WatchEventsRequest const* request,
                           grpc::ServerWriter<v1::WatchEventsResponse>* writer) override {
    return answer_stream(streams_, context, [&](Stream const& stream) {
      if (request->no_follow()) parts_.monitors.catch_up(kCatchUpTime);
      std::uint64_t const end = parts_.log.next_number();
      std::uint64_t const asked = request->has_from_number() ? request->from_number() : end;
      std::uint64_t next = asked;
      if (asked == 0 || asked > end) {
        auto const oldest = parts_.log.read(0);
        next = oldest ? std::min(oldest->number, end) : end;
      }
      v1::WatchEventsResponse response;
      response.set_next_number(asked > end ? asked : next);
      stream.write(*writer, response);
      if (asked > end) {
        stream.write(*writer, gap(next, 0,
                                  fmt::format("this log has not reached event {}, so it is another "
                                              "one: resuming from its event {}",
                                              asked, next)));
      }
      while (!request->no_follow() || next < end) {
        stream.check();
        auto const record =
            parts_.log.read(next, request->no_follow() ? Duration{} : kPollInterval);
        std::uint64_t const available = record ? record->number : std::max(next, end);
        if (available > next) {
          stream.write(*writer, gap(available, available - next,
                                    fmt::format("events {} to {} are no longer in the log", next,
                                                available - 1)));
          next = available;
        }
        if (!record) continue;
        if (!response.mutable_event()->ParseFromString(*record->payload)) {
          fail(ErrorCode::kIo, "event {} in the log cannot be read", next);
        }
        response.set_next_number(++next);
        stream.write(*writer, response);
      }
    });
  }

  grpc::Status WatchSeries(grpc::ServerContext* context, v1::WatchSeriesRequest const* request,
                           grpc::ServerWriter<v1::WatchSeriesResponse>* writer) override {
    return answer_stream(streams_, context, [&](Stream const& stream) {
      std::string const& name = request->monitor();
      if (request->no_follow()) parts_.monitors.catch_up(kCatchUpTime);
      Duration const wait = request->no_follow() ? Duration{} : kPollInterval;
      std::uint64_t cursor = 0;
      do {
        stream.check();
        if (!name.empty()) require_series(name);
        for (SeriesSample const& sample : parts_.monitors.series().read(name, cursor, wait)) {
          v1::WatchSeriesResponse response;
          *response.mutable_sample() = to_proto(sample);
          stream.write(*writer, response);
        }
      } while (!request->no_follow());
    });
  }

  grpc::Status PublishValue(grpc::ServerContext*, v1::PublishValueRequest const* request,
                            v1::PublishValueResponse*) override {
    return answer([&] {
      PublishedValue const value = from_proto(*request);
      if (value.capture) require_recorder(parts_.recorder);
      std::scoped_lock const lock(mutex_);
      if (has_monitor(value.name)) {
        fail(ErrorCode::kAlreadyExists, "name: there is already a monitor \"{}\"", value.name);
      }
      parts_.values.publish(value);
    });
  }

  grpc::Status ListValues(grpc::ServerContext*, v1::ListValuesRequest const*,
                          v1::ListValuesResponse* response) override {
    return answer([&] {
      for (SeriesSample const& sample : parts_.values.latest())
        *response->add_values() = to_proto(sample);
    });
  }

  grpc::Status DeleteValue(grpc::ServerContext* context, v1::DeleteValueRequest const* request,
                           v1::DeleteValueResponse*) override {
    return answer([&] {
      parts_.values.remove(request->name());
      log_action(*context, "deleted the value " + request->name());
    });
  }

  grpc::Status RaiseEvent(grpc::ServerContext* context, v1::RaiseEventRequest const* request,
                          v1::RaiseEventResponse* response) override {
    return answer([&] {
      Event const event = from_proto(*request);
      if (event.capture) require_recorder(parts_.recorder);
      *response->mutable_event() = parts_.raise(event);
      log_action(*context, fmt::format("raised event {}", response->event().number()));
    });
  }

 private:
  /// A controller that adds its monitor again after a restart takes over the restored one.
  v1::MonitorStatus add(MonitorSpec const& spec) {
    validate(spec);
    std::scoped_lock const lock(mutex_);
    if (parts_.values.has(spec.name)) {
      fail(ErrorCode::kAlreadyExists, "name: there is already a published value \"{}\"", spec.name);
    }
    if (restored_.erase(spec.name) > 0) {
      std::string const wanted =
          to_proto(MonitorStatus{.spec = spec}).monitor().SerializeAsString();
      for (MonitorStatus const& status : parts_.monitors.statuses()) {
        v1::MonitorStatus message = to_proto(status);
        if (message.monitor().SerializeAsString() == wanted) return message;
      }
      parts_.monitors.remove(spec.name);
    }
    return to_proto(parts_.monitors.add(spec));
  }

  bool has_monitor(std::string const& name) const {
    return std::ranges::any_of(parts_.monitors.statuses(), [&](MonitorStatus const& status) {
      return status.spec.name == name;
    });
  }

  void require_series(std::string const& name) const {
    if (has_monitor(name) || parts_.values.has(name)) return;
    fail(ErrorCode::kNotFound, "there is no monitor \"{}\", and no such published value", name);
  }

  SteeringParts parts_;
  Streams& streams_;
  std::mutex mutex_;                ///< Also keeps a monitor and a value from taking one name.
  std::set<std::string> restored_;  ///< The monitors that nobody has added since the restart.
  StateFolder::Keeper keeper_;
};

}  // namespace

std::unique_ptr<grpc::Service> make_steering_service(SteeringParts const& parts, Streams& streams,
                                                     StateFolder& state) {
  return std::make_unique<Service>(parts, streams, state);
}

}  // namespace halfturn::server
