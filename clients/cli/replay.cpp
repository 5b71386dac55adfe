#include <fmt/core.h>

#include "clients/cli/commands.h"
#include "clients/cli/publishing.h"
#include "clients/cli/stored_scan.h"
#include "pipeline/io/scan_feed.h"

namespace halfturn::cli {
namespace {

void run(Arguments const& arguments) {
  PublisherOptions const publishing = read_publishing(arguments);
  auto const scan = open_stored_scan(arguments);
  if (auto const size = scan->info().pixel_size_um) {
    print_note(
        fmt::format("frames do not carry the file's pixel size; for values per millimetre, "
                    "run: halfturn set --pixel-size {:.6g}",
                    *size));
  }
  if (scan->info().frames_of(FrameType::kFlat).empty()) {
    print_note("the file has no flats: the daemon will use those it has, or wait for some");
  }
  publish(*make_scan_feed(scan, read_scan_number(arguments)), publishing);
}

}  // namespace

Command replay_command() {
  return {.name = "replay",
          .summary = "Send a stored scan as a detector would.",
          .details = "Example: halfturn replay scan.h5 --publish tcp://127.0.0.1:5555",
          .options = join({stored_scan_options(), publishing_options("0")}),
          .run = run};
}

}  // namespace halfturn::cli
