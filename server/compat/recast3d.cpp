// The reconstruction server's side of RECAST3D's protocol, in which the viewer binds.

#include <thread>
#include <zmq.hpp>

#include "pipeline/core/sleep.h"
#include "pipeline/stream/wire/packet.h"
#include "server/compat/compat.h"
#include "server/compat/scene.h"
#include "server/log.h"

namespace halfturn::server {
namespace {

using namespace std::chrono_literals;

constexpr auto kStep = 50ms;
constexpr auto kConnectPatience = 1s;
constexpr auto kReplyPatience = 30s;
constexpr auto kRepeatInterval = 500ms;
constexpr std::size_t kMaxSlices = 32;
constexpr std::int64_t kMaxPacketBytes = 1 << 16;

/// One connection to one viewer. Data for a scene that a viewer does not have would crash it, so a
/// connection is never made again: the next viewer gets a new session.
class Session {
 public:
  Session(Engine& engine, Address viewer, std::stop_token stop)
      : stop_(std::move(stop)), scene_(engine, false) {
    requests_.set(zmq::sockopt::reconnect_ivl, -1);
    requests_.set(zmq::sockopt::immediate, 1);
    for (zmq::socket_t* socket : {&requests_, &notices_}) {
      socket->set(zmq::sockopt::linger, 0);
      socket->set(zmq::sockopt::tcp_keepalive, 1);
      socket->set(zmq::sockopt::maxmsgsize, kMaxPacketBytes);
      socket->set(zmq::sockopt::ipv6, viewer.ip.find(':') != std::string::npos);
      socket->connect("tcp://" + viewer.text());
      ++viewer.port;
    }
  }

  /// False where no viewer answers.
  bool open() {
    if (!wait(ZMQ_POLLOUT, kConnectPatience)) return false;
    auto const id = ask(PacketWriter(Packet::kMakeScene).write_text("halfturn").write(3));
    if (!id) return false;
    id_ = *id;
    for (Packet const kind : {Packet::kKillScene, Packet::kSetSlice, Packet::kRemoveSlice}) {
      notices_.set(zmq::sockopt::subscribe, PacketWriter(kind, id_).finish());
    }
    return true;
  }

  /// Returns when the viewer has gone, or at the stop.
  void serve() {
    while (wait(ZMQ_POLLOUT, kStep)) {
      if (!step()) return;
    }
  }

 private:
  bool step() {
    for (zmq::message_t notice; notices_.recv(notice, zmq::recv_flags::dontwait);) read(notice);
    if (closed_) {
      scene_.update({}, kStep);
      return true;
    }
    // The viewer announced its first slices before we could subscribe.
    if (serial_ == 0 && Instant::clock::now() >= next_repeat_) {
      next_repeat_ = Instant::clock::now() + kRepeatInterval;
      if (!ask(PacketWriter(Packet::kGroupRequestSlices, id_).write(1))) return false;
    }
    Scene::News const news = scene_.update(wanted_, kStep);
    for (auto const& [slice, picture] : news.slices) {
      PacketWriter packet(Packet::kSliceData, id_, slice, picture.size, picture.size);
      if (!ask(packet.write_floats(picture.values).write(false))) return false;
    }
    if (!news.volume) return true;
    int const size = news.volume->size;
    PacketWriter packet(Packet::kVolumeData, id_, size, size, size);
    return ask(packet.write_floats(news.volume->values)).has_value();
  }

  void read(zmq::message_t const& notice) {
    try {
      PacketReader reader({notice.data<std::byte>(), notice.size()});
      auto const kind = reader.read<Packet>();
      reader.read<std::int32_t>();  // The scene, which is ours.
      if (kind == Packet::kKillScene) {
        closed_ = true;
        log(Severity::kInfo, "RECAST3D has closed the scene: restart it to get another");
        return;
      }
      auto const slice = reader.read<std::int32_t>();
      wanted_.slices.erase(slice);
      if (kind == Packet::kRemoveSlice) return;
      Orientation const orientation = read_orientation(reader.read<Orientation>());
      if (wanted_.slices.size() == kMaxSlices) wanted_.slices.erase(wanted_.slices.begin());
      wanted_.slices[slice] = {orientation, ++serial_};
    } catch (std::runtime_error const& error) {
      if (std::exchange(warned_, true)) return;
      log(Severity::kWarning, fmt::format("ignoring a packet from RECAST3D: {}", error.what()));
    }
  }

  /// The reply, unless the viewer has gone.
  std::optional<std::int32_t> ask(PacketWriter& packet) {
    zmq::message_t reply;
    if (!requests_.send(zmq::message_t(packet.finish()), zmq::send_flags::dontwait) ||
        !wait(ZMQ_POLLIN, kReplyPatience) || !requests_.recv(reply) ||
        reply.size() != sizeof(std::int32_t)) {
      return std::nullopt;
    }
    return PacketReader({reply.data<std::byte>(), reply.size()}).read<std::int32_t>();
  }

  bool wait(short event, Duration patience) {
    Instant const deadline = Instant::clock::now() + patience;
    do {
      zmq::pollitem_t item{requests_.handle(), 0, event, 0};
      if (stop_.stop_requested()) return false;
      if (zmq::poll(&item, 1, kStep) > 0) return true;
    } while (Instant::clock::now() < deadline);
    return false;
  }

  std::stop_token stop_;
  zmq::context_t context_;
  zmq::socket_t requests_{context_, zmq::socket_type::req};
  zmq::socket_t notices_{context_, zmq::socket_type::sub};
  Scene scene_;
  SceneRequest wanted_{.volume_size = kUsualViewerVolumeSize};
  std::int32_t id_ = 0;
  std::uint64_t serial_ = 0;
  Instant next_repeat_;
  bool closed_ = false;
  bool warned_ = false;
};

class Recast3dServer final : public Feature {
 public:
  Recast3dServer(Engine& engine, Address const& viewer)
      : thread_([&engine, viewer](std::stop_token const& stop) {
          log(Severity::kInfo, "looking for RECAST3D at " + viewer.text());
          while (!stop.stop_requested()) serve_one(engine, viewer, stop);
        }) {}

  void stop() override { thread_ = {}; }

 private:
  static void serve_one(Engine& engine, Address const& viewer, std::stop_token const& stop) {
    try {
      Session session(engine, viewer, stop);
      if (session.open()) {
        log(Severity::kInfo, "RECAST3D shows the scene 'halfturn'");
        session.serve();
        log(Severity::kInfo, "RECAST3D is no longer served");
      }
    } catch (std::exception const& error) {
      auto const* known = dynamic_cast<Error const*>(&error);
      if (known == nullptr || known->code() != ErrorCode::kUnavailable) {
        log(Severity::kWarning, fmt::format("RECAST3D: {}", error.what()));
      }
    }
    sleep_for(kRepeatInterval, stop);
  }

  std::jthread thread_;
};

}  // namespace

std::unique_ptr<Feature> make_recast3d_server(Engine& engine, Address const& viewer) {
  return std::make_unique<Recast3dServer>(engine, viewer);
}

}  // namespace halfturn::server
