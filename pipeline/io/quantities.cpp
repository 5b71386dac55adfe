#include "pipeline/io/quantities.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <cmath>

#include "pipeline/core/error.h"
#include "pipeline/io/angle_unit.h"

namespace halfturn {
namespace {

/// In lower case, and empty where there is none.
std::string unit_of(hdf5::Id dataset) {
  std::string unit = hdf5::text_attribute(dataset, "units")
                         .value_or(hdf5::text_attribute(dataset, "unit").value_or(""));
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return unit;
}

std::optional<double> micrometres_in(std::string_view unit) {
  constexpr std::array<std::pair<std::string_view, double>, 7> kSymbols{{{"nm", 1e-3},
                                                                         {"um", 1},
                                                                         {"\u00b5m", 1},
                                                                         {"\u03bcm", 1},
                                                                         {"mm", 1e3},
                                                                         {"cm", 1e4},
                                                                         {"m", 1e6}}};
  constexpr std::array<std::pair<std::string_view, double>, 5> kPrefixes{
      {{"nano", 1e-3}, {"micro", 1}, {"milli", 1e3}, {"centi", 1e4}, {"met", 1e6}}};
  for (auto const& [symbol, factor] : kSymbols) {
    if (unit == symbol) return factor;
  }
  for (auto const& [prefix, factor] : kPrefixes) {
    if (unit.starts_with(prefix)) return factor;
  }
  return std::nullopt;
}

}  // namespace

std::optional<double> read_number(hdf5::Id parent, std::string const& path) {
  std::vector<double> const values = hdf5::read_numbers(hdf5::try_open_dataset(parent, path).id());
  if (values.empty() || !std::isfinite(values.front())) return std::nullopt;
  return values.front();
}

std::optional<double> read_length_um(hdf5::Id parent, std::string const& path,
                                     std::string_view usual_unit) {
  auto const value = read_number(parent, path);
  if (!value || *value <= 0) return std::nullopt;
  std::string const unit = unit_of(hdf5::try_open_dataset(parent, path).id());
  auto const factor = micrometres_in(unit.empty() ? usual_unit : unit);
  if (!factor) return std::nullopt;
  return *value * *factor;
}

std::optional<double> read_energy_kev(hdf5::Id parent, std::string const& path) {
  auto const value = read_number(parent, path);
  if (!value || *value <= 0) return std::nullopt;
  std::string const unit = unit_of(hdf5::try_open_dataset(parent, path).id());
  if (unit == "ev") return *value / 1000;
  return unit.empty() || unit == "kev" ? value : std::nullopt;
}

std::vector<double> read_angles_deg(hdf5::Id dataset, int frames, std::vector<std::string>& notes) {
  std::string const path = hdf5::path_of(dataset);
  std::vector<double> angles = hdf5::read_numbers(dataset);
  if (std::ssize(angles) != frames) {
    fail(
        ErrorCode::kInvalidArgument,
        "{} has {} angles for {} frames, so which frame has which is unknown; give --angle-step to "
        "space the projections evenly instead",
        path, angles.size(), frames);
  }
  return angles_in_degrees(std::move(angles), unit_of(dataset), path, notes);
}

double guess_angle_step_deg(int projections, std::vector<std::string>& notes) {
  double const step = 180.0 / std::max(projections - 1, 1);
  notes.push_back(fmt::format(
      "the file has no angles: guessing 0 to 180 degrees with both ends included, a step "
      "of {:.6g}; give --angle-step if that is wrong",
      step));
  return step;
}

}  // namespace halfturn
