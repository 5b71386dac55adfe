#include <algorithm>
#include <cmath>
#include <optional>

#include "clients/cli/commands.h"
#include "clients/cli/control/results.h"
#include "clients/cli/control/volume_spec.h"
#include "clients/cli/options.h"
#include "clients/cli/output_options.h"
#include "clients/cli/progress.h"
#include "clients/cpp/client.h"
#include "pipeline/core/error.h"
#include "pipeline/io/volume_formats.h"
#include "server/rpc/result_file.h"

namespace halfturn::cli {
namespace {

/// Gathers a stream's chunks into whole slices, and writes those.
class Download {
 public:
  Download(std::string const& path, VolumeDescription const& volume)
      : slice_bytes_(slice_bytes(volume)),
        writer_(make_volume_writer(path, volume)),
        clips_(volume.dtype),
        progress_("volume", volume.shape.slices, "slices") {}

  void write(std::span<std::byte const> data) {
    if (!partial_.empty()) {
      auto const rest = data.first(std::min(data.size(), slice_bytes_ - partial_.size()));
      partial_.insert(partial_.end(), rest.begin(), rest.end());
      if (write_whole_slices(partial_) == 0) return;
      data = data.subspan(rest.size());
    }
    data = data.subspan(write_whole_slices(data));
    partial_.assign(data.begin(), data.end());
  }

  Clipped commit() {
    writer_->commit();
    return clips_.total();
  }

 private:
  /// Returns how many bytes it took.
  std::size_t write_whole_slices(std::span<std::byte const> data) {
    auto const whole = static_cast<int>(data.size() / slice_bytes_);
    if (whole == 0) return 0;
    writer_->write(done_, whole, data.data());
    clips_.add(data.data(), whole * slice_bytes_);
    done_ += whole;
    progress_.update(done_);
    return whole * slice_bytes_;
  }

  std::size_t slice_bytes_;
  std::unique_ptr<VolumeWriter> writer_;
  ClipCounter clips_;
  ProgressBar progress_;
  std::vector<std::byte> partial_;
  int done_ = 0;
};

template <class Request>
Request read_request(Arguments const& arguments) {
  Request request;
  read_source(arguments, request);
  *request.mutable_volume() = read_volume_spec(arguments);
  return request;
}

void write_here(Arguments const& arguments) {
  auto const& path = arguments.text("--output");
  auto const request = read_request<v1::ReconstructVolumeRequest>(arguments);
  OutputCompression const compression = read_compression(arguments);
  v1::VolumeHeader header;
  std::optional<Download> download;
  auto const begin = [&](v1::VolumeHeader const& received, std::uint64_t /*job_id*/) {
    header = received;
    download.emplace(path, server::describe_file(header, compression));
  };
  auto const write = [&](std::span<std::byte const> data) { download->write(data); };
  client::Client(connect(arguments)).volume(request, {begin, write});
  Clipped const clipped = download->commit();
  download.reset();
  print_result(path, header.array(), header.provenance());
  print_levels(server::describe_file(header), clipped);
}

void write_on_server(Arguments const& arguments) {
  auto request = read_request<v1::CreateJobRequest>(arguments);
  request.set_output(arguments.text("--output"));
  request.set_compression(arguments.text("--compression"));
  client::Client const client(connect(arguments));
  // A signal must neither lose the job's number, nor keep it from being cancelled.
  client::Client const steady(connect_steadily(arguments));
  auto job = steady.create_job(request);
  try {
    int const slices = job.volume().array().shape(0);
    ProgressBar progress(fmt::format("job {}", job.id()), slices, "slices");
    job = client.wait_for_job(job.id(), [&](v1::Job const& now) {
      progress.update(std::lround(now.progress() * slices));
    });
  } catch (client::RpcError const&) {
    if (client.connection().stop().stop_requested()) steady.cancel_job(job.id());
    throw;
  }
  if (job.state() != v1::JOB_STATE_SUCCEEDED) {
    throw client::RpcError(static_cast<client::StatusCode>(job.error_code()), job.error());
  }
  print_result(job.output_path(), job.volume().array(), job.volume().provenance());
  print_levels(server::describe_file(job.volume()), {job.clipped_low(), job.clipped_high()});
}

}  // namespace

Command volume_command() {
  Options const own{
      {.name = "--output",
       .value = "OUT.h5",
       .help = "An .h5, .nxs or .tif file, a .zarr, or a folder for one TIFF a slice.",
       .required = true},
  };
  return {.name = "volume",
          .summary = "Save a daemon's volume, a box of it or a preview.",
          .details =
              "The file gets its name only once it is complete.\n\n"
              "Example: halfturn volume --box 0:64,200:456,200:456 --output pore.h5",
          .options = join({own, volume_options()}),
          .run = [](Arguments const& arguments) {
            (arguments.has("--on-server") ? write_on_server : write_here)(arguments);
          }};
}

}  // namespace halfturn::cli
