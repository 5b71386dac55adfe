#include "pipeline/io/scans/quantities.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "pipeline/core/words.h"

namespace halfturn {
namespace {

/// In lower case, and empty where there is none.
std::string unit_of(hdf5::Id dataset) {
  for (char const* name : {"units", "unit", "angle_unit"}) {
    if (auto const unit = hdf5::text_attribute(dataset, name)) return lower_case(*unit);
  }
  return "";
}

std::optional<double> first_finite(std::vector<double> const& values) {
  if (values.empty() || !std::isfinite(values.front())) return std::nullopt;
  return values.front();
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

/// Values below `limit`, and not below the one before, are in `unit`. Empty: it could be either of
/// two.
struct UsualUnit {
  double limit;
  std::string_view unit;
};

std::vector<UsualUnit> usual_units(Length kind) {
  // Pixels measure from 0.01 to 500 um, those of cameras from 1 um, and distances from 2 mm to 25
  // m.
  if (kind == Length::kPixelAtSample) return {{1e-4, "m"}, {0.1, ""}, {1e3, "um"}};
  if (kind == Length::kCameraPixel) return {{1e-3, "m"}, {1, "mm"}, {1e3, "um"}};
  return {{2, "m"}, {25, ""}, {1e6, "mm"}};
}

/// The dataset's own, or else the usual one for `value`. Empty where there is neither.
std::string find_unit(hdf5::Id parent, std::string const& path, double value,
                      std::vector<UsualUnit> const& usual, std::vector<std::string>& notes) {
  std::string unit = unit_of(hdf5::try_open_dataset(parent, path).id());
  if (!unit.empty()) return unit;
  auto const found = std::ranges::upper_bound(usual, value, {}, &UsualUnit::limit);
  if (found != usual.end()) unit = found->unit;
  notes.push_back(fmt::format(
      "{} is {:.6g} with no unit: {}", path, value,
      unit.empty() ? "it is not used, as its size does not tell the unit" : "taken as " + unit));
  return lower_case(unit);
}

}  // namespace

std::optional<double> read_number(hdf5::Id parent, std::string const& path) {
  return first_finite(hdf5::numbers_at(parent, path));
}

std::optional<double> number_attribute(hdf5::Id object, std::string const& name) {
  return first_finite(hdf5::read_numbers(hdf5::try_open_attribute(object, name).id()));
}

std::optional<double> read_length_um(hdf5::Id parent, std::string const& path, Length kind,
                                     std::vector<std::string>& notes) {
  auto const value = read_number(parent, path);
  if (!value || *value <= 0) return std::nullopt;
  auto const factor = micrometres_in(find_unit(parent, path, *value, usual_units(kind), notes));
  if (!factor) return std::nullopt;
  return *value * *factor;
}

std::optional<double> micrometres_of(hdf5::Id dataset) { return micrometres_in(unit_of(dataset)); }

std::optional<double> read_energy_kev(hdf5::Id parent, std::string const& path,
                                      std::vector<std::string>& notes) {
  auto const value = read_number(parent, path);
  if (!value || *value <= 0) return std::nullopt;
  // Both soft X-rays in eV and a tube's in keV come to some hundreds.
  std::string const unit =
      find_unit(parent, path, *value, {{250, "keV"}, {1000, ""}, {1e6, "eV"}}, notes);
  if (unit == "ev") return *value / 1000;
  return unit == "kev" ? value : std::nullopt;
}

std::vector<double> read_seconds(hdf5::Id parent, std::string const& path) {
  hdf5::Handle const dataset = hdf5::try_open_dataset(parent, path);
  std::vector<double> values = hdf5::read_numbers(dataset.id());
  std::string const unit = unit_of(dataset.id());
  double factor = unit.starts_with("ms") || unit.starts_with("milli") ? 1e-3 : 1;
  if (unit.starts_with("us") || unit.starts_with("micro")) factor = 1e-6;
  for (double& value : values) value *= factor;
  return values;
}

StoredAngles read_angles(hdf5::Id dataset) {
  return {hdf5::read_numbers(dataset), unit_of(dataset), hdf5::path_of(dataset),
          number_attribute(dataset, "initial_angle").value_or(0)};
}

}  // namespace halfturn
