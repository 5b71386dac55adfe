#include "pipeline/io/folders/companions.h"

#include <algorithm>
#include <cmath>
#include <sstream>

#include "pipeline/core/error.h"
#include "pipeline/core/words.h"
#include "pipeline/io/folders/series_roles.h"
#include "pipeline/io/tables/angle_log.h"
#include "pipeline/io/tables/text_file.h"

namespace halfturn {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kMaxLogBytes = std::size_t{16} << 20;

/// In lower case. Empty for a file that is not text, which then says nothing of the scan.
std::string log_text(fs::path const& file) try {
  return lower_case(read_text_file(file, kMaxLogBytes, "log"));
} catch (Error const&) {
  return "";
}

/// From the first line such as "key [unit] : 1.5".
std::optional<double> logged(std::string const& log, std::string_view key) {
  std::istringstream lines(log);
  for (std::string line; std::getline(lines, line);) {
    if (!trim(line).starts_with(key)) continue;
    std::string_view const text = trim(std::string_view(line).substr(line.find(':') + 1), " \t+");
    auto const value = leading_number<double>(text);
    if (value && std::isfinite(*value)) return value;
  }
  return std::nullopt;
}

/// The step is logged with too few digits to add up, so the ends count where they are given.
std::optional<StoredAngles> tomcat_angles(std::string const& log, int projections) {
  double const first = logged(log, "rot y min").value_or(0);
  double const arc = logged(log, "rot y max").value_or(first) - first;
  double step = logged(log, "angular step").value_or(0);
  if (arc != 0) {
    double const closed = arc / std::max(projections - 1, 1);
    double const open = arc / projections;
    bool const stops_short = std::abs(std::abs(open) - std::abs(step)) < 5e-4 &&
                             std::abs(std::abs(closed) - std::abs(step)) > 1e-3;
    step = stops_short ? open : closed;
  }
  if (step == 0) return std::nullopt;
  return StoredAngles{even_angles(0, step, projections), "degrees", "the log", first};
}

/// TOMCAT numbers darks, flats and projections in one series. False for another's log.
bool read_tomcat_log(fs::path const& file, ScanOptions const& options, Companions& found,
                     ScanInfo& info) {
  std::string const log = log_text(file);
  auto const count = [&](std::string_view key) {
    return static_cast<int>(std::clamp<double>(logged(log, key).value_or(0), 0, kMaxFrames));
  };
  SeriesCounts const counts{count("number of darks"), count("number of flats"),
                            count("number of projections")};
  if (counts.projections == 0) return false;
  if (count("number of inter-flats") > 0 && count("flat frequency") > 0 && !options.frame_counts) {
    fail(ErrorCode::kInvalidArgument,
         "{} says that there are flats among the projections, but not where: move them to a folder "
         "named flats, number the projections without gaps, and give --frame-counts",
         file.string());
  }
  found.counts = counts;
  found.angles = tomcat_angles(log, options.frame_counts.value_or(counts).projections);
  auto const positive = [&](std::string_view key) {
    auto const value = logged(log, key);
    return value > 0 ? value : std::nullopt;
  };
  info.pixel_size_um = positive("actual pixel size [um]");
  info.energy_kev = positive("beam energy [kev]");
  info.notes.push_back(fmt::format("reading what {} says of the scan", file.string()));
  return true;
}

}  // namespace

Companions read_companions(std::span<fs::path const> files, fs::path const& first,
                           ScanOptions const& options, ScanInfo& info) {
  Companions found;
  std::vector<fs::path> tables;
  std::vector<fs::path> logs;
  for (fs::path const& file : files) {
    std::string const extension = lower_case(file.extension().native());
    std::string const stem = lower_case(file.stem().native());
    bool const text = mentions(extension, {"txt", "csv", "tsv", "dat"});
    if (extension == ".ang" || (text && mentions(stem, {"angle", "angles", "theta", "ctdata"}))) {
      tables.push_back(file);
    } else if (extension == ".log" && first.filename().native().starts_with(file.stem().native()) &&
               read_tomcat_log(file, options, found, info)) {
      continue;
    } else if ((text || extension == ".log") && !options.gives_angles() &&
               !reference_type(stem, first.native()) && is_angle_log(log_text(file))) {
      logs.push_back(file);
    }
  }
  if (tables.empty()) tables = logs;
  if (tables.empty() || options.gives_angles()) return found;
  // Nikon writes the same angles twice. Any other two may be of different scans.
  std::erase_if(tables, [&, twice = tables.size() == 2](fs::path const& table) {
    return twice && table.native().ends_with("_ctdata.txt") &&
           std::ranges::count(files, fs::path(".ang"), &fs::path::extension) > 0;
  });
  if (tables.size() > 1) {
    fail(ErrorCode::kInvalidArgument,
         "either {} or {} could hold the angles: name one with --angle-table", tables[0].string(),
         tables[1].string());
  }
  found.angle_table = tables.front();
  info.notes.push_back(fmt::format("taking the angles from {}", found.angle_table.string()));
  return found;
}

}  // namespace halfturn
