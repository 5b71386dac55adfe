#include <fmt/format.h>

#include "clients/cli/commands.h"
#include "clients/cli/control/volume_spec.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/options.h"
#include "clients/cli/output_options.h"
#include "clients/cli/progress.h"
#include "clients/cpp/call.h"
#include "clients/cpp/client.h"
#include "halfturn/v1/saving.grpc.pb.h"
#include "pipeline/core/error.h"
#include "server/rpc/result_file.h"
#include "server/saving/series_files.h"

namespace halfturn::cli {
namespace {

template <class Request>
Request read_request(Arguments const& arguments) {
  constexpr std::int64_t kMost = std::int64_t{1} << 62;
  Request request;
  *request.mutable_volume() = read_volume_spec(arguments);
  if (arguments.has("--from")) request.set_start(arguments.large_integer("--from", 0, kMost));
  if (arguments.has("--count")) request.set_count(arguments.large_integer("--count", 1, kMost));
  return request;
}

/// Tells of a saving while it runs.
class Report {
 public:
  void show(v1::Saving const& now) {
    if (files_ == 0) {
      line_.print_above(fmt::format("saving to {} from half-turn {}{}", now.paths(0),
                                    now.first_half_turn(),
                                    now.has_end_half_turn() ? "" : "; Ctrl-C ends it"));
    } else if (now.paths_size() > files_) {
      line_.print_above("the volumes' shape or scale has changed: going on in " +
                        *now.paths().rbegin());
    }
    files_ = now.paths_size();
    line_.show(fmt::format("{} volumes, {}; {} missed; next is half-turn {}", now.volumes(),
                           format_bytes(static_cast<double>(now.bytes())), now.missed(),
                           now.next_half_turn()));
  }

 private:
  LiveLine line_;
  int files_ = 0;
};

void print_saved(v1::Saving const& saved) {
  if (saved.volumes() > 0) {
    VolumeDescription const volume = server::describe_file(saved.volume());
    fmt::print("wrote {}: {} volumes of {} {} in {}, from half-turns {} to {}\n",
               fmt::join(saved.paths(), " and "), saved.volumes(),
               fmt::join(saved.volume().array().shape(), " x "), name_of(volume.dtype),
               volume.units, saved.first_half_turn(), saved.next_half_turn() - 1);
    std::fflush(stdout);
    auto const count = [](std::uint64_t number) { return static_cast<std::int64_t>(number); };
    print_levels(volume, {count(saved.clipped_low()), count(saved.clipped_high())},
                 count(saved.volumes()));
  }
  if (saved.missed() == 0) return;
  fmt::print(stderr, "halfturn: warning: {} half-turns were missed{}; the last because {}\n",
             saved.missed(), saved.volumes() > 0 ? ", and are listed in the file" : "",
             saved.missed_reason());
}

void require_a_volume(v1::Saving const& saved) {
  if (saved.volumes() > 0) return;
  fail(interruption().stop_requested() ? ErrorCode::kCancelled : ErrorCode::kFailedPrecondition,
       "no half-turn had a volume, so nothing was written");
}

bool is_interruption(client::RpcError const& error) {
  return error.code() == client::StatusCode::kCancelled && interruption().stop_requested();
}

/// After an interruption, it still saves the half-turns that were complete by then.
void receive(Arguments const& arguments, server::SeriesFiles& files) {
  auto request = read_request<v1::WatchVolumesRequest>(arguments);
  Report report;
  bool opened = false;
  client::VolumeWatcher const watcher{
      .receive =
          [&](v1::VolumeHeader const& header, std::span<std::byte const> voxels) {
            try {
              files.add(header, voxels);
            } catch (Error const& error) {
              files.miss_up_to(header.provenance().half_turn() + 1, error.what());
              throw;
            }
            report.show(files.progress());
            return true;
          },
      .missed =
          [&](v1::MissedHalfTurns const& missed) {
            files.miss_up_to(missed.first() + missed.count(), missed.reason());
            report.show(files.progress());
            return true;
          },
      .opened =
          [&](std::uint64_t first) {
            if (!std::exchange(opened, true)) files.begin(first, request.count());
            report.show(files.progress());
          }};
  try {
    client::Client(connect(arguments)).watch_volumes(request, watcher);
    return;
  } catch (client::RpcError const& error) {
    if (!opened || !is_interruption(error)) throw;
  }
  client::Client const steady(connect_steadily(arguments));
  v1::Saving const& saved = files.progress();
  std::uint64_t end = steady.status().window().completed_spans();
  if (saved.has_end_half_turn()) end = std::min(end, saved.end_half_turn());
  if (end <= saved.next_half_turn()) return;
  fmt::print(stderr,
             "saving the {} half-turns that are complete; a second Ctrl-C leaves them out\n",
             end - saved.next_half_turn());
  request.set_start(saved.next_half_turn());
  request.set_count(end - saved.next_half_turn());
  if (auto const range =
          saved.volumes() > 0 ? server::describe_file(saved.volume()).value_range : std::nullopt) {
    request.mutable_volume()->mutable_value_range()->set_low(range->low);
    request.mutable_volume()->mutable_value_range()->set_high(range->high);
  }
  steady.watch_volumes(request, watcher);
}

void save_here(Arguments const& arguments) {
  server::SeriesFiles files(arguments.text("--output"), read_compression(arguments));
  std::exception_ptr failure;
  try {
    receive(arguments, files);
  } catch (...) {
    failure = std::current_exception();
  }
  files.close();
  print_saved(files.progress());
  if (failure) std::rethrow_exception(failure);
  require_a_volume(files.progress());
}

using Saver = v1::SavingService::Stub;

/// Returns the saving once it has ended, in whatever state.
v1::Saving follow(client::Connection const& daemon, std::uint64_t id, Report& report) {
  v1::WatchSavingRequest request;
  request.set_id(id);
  v1::Saving latest;
  client::stream(daemon, &Saver::WatchSaving, request, [&](auto const& response) {
    latest = response.saving();
    report.show(latest);
    return true;
  });
  return latest;
}

void save_on_server(Arguments const& arguments) {
  auto request = read_request<v1::StartSavingRequest>(arguments);
  request.set_output(arguments.text("--output"));
  request.set_compression(arguments.text("--compression"));
  // A signal must neither lose the saving's number, nor keep it from being stopped.
  client::Connection const steady = connect_steadily(arguments);
  v1::Saving saved = client::unary(steady, &Saver::StartSaving, request).saving();
  {
    Report report;
    try {
      saved = follow(connect(arguments), saved.id(), report);
    } catch (client::RpcError const& error) {
      if (!is_interruption(error)) throw;
      v1::StopSavingRequest stop;
      stop.set_id(saved.id());
      client::unary(steady, &Saver::StopSaving, stop);
      saved = follow(steady, saved.id(), report);
    }
  }
  print_saved(saved);
  if (saved.error_code() != 0) {
    throw client::RpcError(static_cast<client::StatusCode>(saved.error_code()), saved.error());
  }
  require_a_volume(saved);
}

}  // namespace

Command volumes_command() {
  Options const own{
      {.name = "--output",
       .value = "OUT.zarr",
       .help = "A .zarr, an .h5 or an .nxs that does not exist yet.",
       .required = true},
      {"--from", "N",
       "The first half-turn, which may be a past one. Default: the next to complete."},
      {"--count", "N", "Ends after so many half-turns. Default: at Ctrl-C."}};
  Options options = join({own, volume_options()});
  std::erase_if(options, [](Option const& option) {
    return option.name == "--snapshot" || option.name == "--half-turn";
  });
  return {.name = "volumes",
          .summary = "Save the volume of every half-turn, as a series in OME-Zarr or HDF5.",
          .details =
              "The series can be opened while it grows. Half-turns that the storage is too slow "
              "for wait in\nthe daemon's history, and those that leave it first are listed in the "
              "file.\n\nExample: halfturn volumes --from 0 --dtype uint16 --output run.zarr",
          .options = options,
          .run = [](Arguments const& arguments) {
            (arguments.has("--on-server") ? save_on_server : save_here)(arguments);
          }};
}

}  // namespace halfturn::cli
