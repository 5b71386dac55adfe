#pragma once

#include <vector>

namespace grpc {
class Service;
}

namespace halfturn {
class Engine;
}

namespace halfturn::v1 {
class Status;
}

namespace halfturn::server {

class DataDir;
class Metrics;
class StateFolder;
class StatusReader;
class Streams;

/// What a daemon lends to its features. All of it outlives them.
struct FeatureContext {
  Engine& engine;
  DataDir const& data_dir;
  Streams& streams;
  StatusReader& status;  ///< Calls every feature's `add_status`: do not read it in a constructor.
  StateFolder& state;
};

/// A part of the daemon that has gRPC services, and perhaps threads, of its own. It is made before
/// the first frame arrives, and destroyed after the last call to its services has returned.
class Feature {
 public:
  virtual ~Feature() = default;

  /// It keeps owning them.
  virtual std::vector<grpc::Service*> services() { return {}; }

  // These two are called from any thread, and must be quick.
  virtual void add_status(v1::Status& /*status*/) const {}
  virtual void add_metrics(Metrics& /*metrics*/) const {}

  /// Called once, after the sources and the engine have stopped: finish files, and wake handlers.
  virtual void stop() {}
};

}  // namespace halfturn::server
