#include "clients/cli/stored_scan.h"

#include <fmt/core.h>

namespace halfturn::cli {
namespace {

bool notes_silenced = false;

}  // namespace

Options stored_scan_options() {
  return {{.name = "FILE", .help = "A scan in HDF5: Data Exchange or NXtomo.", .required = true},
          {.name = "--angle-step",
           .value = "DEGREES",
           .help = "Ignore the file's angles, and space its projections by this from 0."}};
}

std::shared_ptr<ScanReader const> open_stored_scan(Arguments const& arguments) {
  ScanOptions options;
  if (arguments.has("--angle-step")) {
    options.angle_step_deg = arguments.number("--angle-step", -180, 180);
  }
  std::shared_ptr<ScanReader const> scan = open_scan(arguments.text("FILE"), options);
  ScanInfo const& info = scan->info();
  std::vector<int> const projections = info.frames_of(FrameType::kProjection);
  fmt::print(
      stderr,
      "{}: {}, {} x {} {}; {} darks, {} flats, {} projections from {:.6g} to {:.6g} degrees\n",
      arguments.text("FILE"), info.layout, info.format.rows, info.format.columns,
      name_of(info.format.dtype), info.frames_of(FrameType::kDark).size(),
      info.frames_of(FrameType::kFlat).size(), projections.size(),
      info.frames[projections.front()].angle_deg, info.frames[projections.back()].angle_deg);
  for (std::string const& note : info.notes) print_note(note);
  return scan;
}

void print_note(std::string const& note) {
  if (!notes_silenced) fmt::print(stderr, "Note: {}\n", note);
}

void silence_notes() { notes_silenced = true; }

}  // namespace halfturn::cli
