#include "clients/cli/files/stored_scan.h"

#include <fmt/core.h>

#include "pipeline/core/printable.h"

namespace halfturn::cli {
namespace {

bool notes_silenced = false;

}  // namespace

ScanOptions read_scan_options(Arguments const& arguments) {
  auto const text = [&](char const* flag) { return arguments.text_or_empty(flag); };
  ScanOptions options{.angle_table = text("--angle-table"),
                      .angle_dataset = text("--angle-dataset"),
                      .angle_unit = text("--angle-unit"),
                      .entry = text("--entry"),
                      .projection_dataset = text("--projection-dataset"),
                      .key_dataset = text("--key-dataset"),
                      .axes = text("--axes"),
                      .darks = {text("--dark-file-name"), text("--dark-dataset")},
                      .flats = {text("--flat-file-name"), text("--flat-dataset")}};
  if (arguments.has("--bright-ratio")) {
    options.bright_ratio = arguments.number("--bright-ratio", 1e-6, 1e6);
  }
  if (arguments.has("--angle-step")) {
    options.angle_step_deg = arguments.number("--angle-step", -180, 180);
  }
  if (arguments.has("--angle-range")) {
    std::vector<double> const ends = arguments.numbers("--angle-range", 2);
    options.angle_range_deg = {ends[0], ends[1]};
  }
  if (arguments.has("--frame-counts")) {
    std::vector<int> const counts = arguments.integers("--frame-counts", 3);
    options.frame_counts = {counts[0], counts[1], counts[2]};
  }
  if (arguments.has("--time-index")) options.time_index = arguments.integer("--time-index", 0);
  options.for_series = arguments.has("--time-resolved");
  return options;
}

Options stored_scan_options() {
  Options const reading{
      {"--angle-step", "DEGREES",
       "Ignore the file's angles, and space its projections by this from 0."},
      {"--angle-range", "FIRST,LAST", "Likewise, evenly from the first's angle to the last's."},
      {"--angle-table", "FILE", "A text file with an angle for each projection, or each frame."},
      {.name = "--angle-unit",
       .help =
           "Of the angles in a file or table. Default: what it says, or what their span suggests.",
       .choices = {"degrees", "radians"}},
      {"--flat-file-name", "FILE", "Take the flats from this scan, TIFF, folder or pattern."},
      {"--dark-file-name", "FILE", "Likewise the darks."},
      {"--bright-ratio", "NUMBER",
       "The exposure of flats over that of projections. Default: what the file states, or 1."},
      {"--frame-counts", "D,F,P",
       "One series holds this many darks, flats and projections, then flats."},
      {"--axes", "NAMES",
       "The order of dimensions, such as y:theta:x for sinograms, or time:theta:y:x."},
      {"--time-index", "N", "Which of a series of scans to read, counted from 0."},
      {"--entry", "PATH", "Which NXtomo entry to read. Default: the first."},
      {"--projection-dataset", "PATH", "Where an HDF5 file of another layout has its frames."},
      {"--key-dataset", "PATH", "Their types: 0 for a projection, 1 for a flat, 2 for a dark."},
      {"--angle-dataset", "PATH", "Their angles."},
      {"--flat-dataset", "PATH", "The flats, where they are apart."},
      {"--dark-dataset", "PATH", "Likewise the darks."}};
  Options const file{
      {.name = "FILE",
       .help = "A scan: an HDF5 or NeXus file, a folder of TIFF or FITS images, a pattern for them "
               "in quotes, one such image, or a NumPy array.",
       .required = true}};
  return join({file, in_group("Reading the scan", reading)});
}

std::string summary_of(ScanInfo const& info) {
  std::vector<int> const projections = info.frames_of(FrameType::kProjection);
  return fmt::format(
      "{}, {} x {} {}; {} darks, {} flats, {} projections from {:.6g} to {:.6g} degrees",
      info.layout, info.format.rows, info.format.columns, name_of(info.format.dtype),
      info.frames_of(FrameType::kDark).size(), info.frames_of(FrameType::kFlat).size(),
      projections.size(), info.frames[projections.front()].angle_deg,
      info.frames[projections.back()].angle_deg);
}

std::shared_ptr<ScanReader const> open_stored_scan(Arguments const& arguments) {
  std::shared_ptr<ScanReader const> scan =
      open_scan(arguments.text("FILE"), read_scan_options(arguments));
  ScanInfo const& info = scan->info();
  // Vectors stand in for the angles, so what the file lacks of those is no news.
  bool const posed = arguments.has("--vectors");
  std::string const summary = summary_of(info);
  fmt::print(stderr, "{}: {}\n", arguments.text("FILE"),
             posed ? summary.substr(0, summary.rfind(" from ")) : summary);
  for (std::string const& note : info.notes) {
    if (!posed || note.find("angle") == std::string::npos) print_note(note);
  }
  return scan;
}

void print_note(std::string const& note) {
  if (!notes_silenced) fmt::print(stderr, "Note: {}\n", printable(note));
}

void silence_notes() { notes_silenced = true; }

std::string shell_word(std::string const& word) {
  // Listed, because names may come from a file or the network.
  constexpr std::string_view kPlain =
      "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./:,=";
  if (!word.empty() && word.find_first_not_of(kPlain) == std::string::npos) return word;
  // Only the second kind of quotes can spell a control character.
  bool const escapes = printable(word) != word;
  std::string quoted;
  for (char const c : word) {
    if (escapes && (c == '\\' || c == '\'')) quoted += '\\';
    quoted += c == '\'' && !escapes ? std::string("'\\''") : std::string(1, c);
  }
  return (escapes ? "$'" : "'") + printable(quoted) + "'";
}

}  // namespace halfturn::cli
