#include "pipeline/settings/geometry.h"

#include <array>

#include "pipeline/core/error.h"
#include "pipeline/geometry/orbit.h"
#include "pipeline/recon/direct/direct.h"
#include "pipeline/settings/resolve_geometry.h"
#include "pipeline/settings/rows.h"
#include "pipeline/settings/tall.h"
#include "pipeline/settings/vector_table.h"

namespace halfturn {
namespace {

constexpr std::array<std::string_view, 3> kGeometryNames{"parallel", "cone", "vector"};
constexpr std::array<std::string_view, 2> kVectorBeamNames{"cone", "parallel"};

bool is_cone(Settings const& settings) { return settings.geometry == GeometryKind::kCone; }
bool is_vector(Settings const& settings) { return settings.geometry == GeometryKind::kVector; }
bool is_lamino(Settings const& settings) {
  return settings.lamino_angle_deg != 0 && !is_vector(settings);
}

void validate_cone(Settings const& settings) {
  auto const require = [](bool given, std::string_view name) {
    if (!given) fail(ErrorCode::kInvalidArgument, "geometry cone needs {}", name);
  };
  require(settings.source_to_axis_mm.has_value(), "source-to-axis");
  require(settings.axis_to_detector_mm.has_value(), "axis-to-detector");
  require(settings.pixel_size_um > 0, "pixel-size, the detector's own");
}

void validate_vectors(Settings const& settings) {
  for (std::size_t i = 0; i < settings.vectors.size(); ++i) {
    std::string_view const fault = fault_of(settings.vectors[i], diverges(settings));
    if (fault.empty()) continue;
    fail(ErrorCode::kInvalidArgument, "vectors: in view {}, counted from 0, {} (vector-beam is {})",
         i, fault, kVectorBeamNames.at(static_cast<std::size_t>(settings.vector_beam)));
  }
  if (!settings.vectors.empty()) return;
  if (!settings.voxel_size_um) {
    fail(ErrorCode::kInvalidArgument,
         "geometry vector needs vectors, or voxel-size where the frames bring their own");
  }
  if (settings.scan_type == ScanType::kOffsetAxis) {
    fail(ErrorCode::kInvalidArgument,
         "file-type double_fov must know where the axis falls, so geometry vector needs vectors");
  }
}

}  // namespace

std::vector<SettingInfo> geometry_rows() {
  using namespace rows;
  SettingNeed const cone{"geometry cone", is_cone};
  SettingNeed const vector{"geometry vector", is_vector};
  SettingNeed const lamino{"lamino-angle", is_lamino};
  SettingNeed const circular{"geometry parallel or cone",
                             [](Settings const& of) { return !is_vector(of); }};
  SettingNeed const oblique{"geometry cone, or lamino-angle",
                            [](Settings const& of) { return is_cone(of) || is_lamino(of); }};
  SettingNeed const scaled{"geometry cone or vector",
                           [](Settings const& of) { return is_cone(of) || is_vector(of); }};
  auto const first = [](SettingNeed need) {
    need.comes_first = true;
    return need;
  };
  return {
      choice(
          &Settings::geometry, GeometryKind{}, kGeometryNames,
          {"geometry", "",
           "A parallel beam, a cone or fan beam, or a source and detector placed view by view."}),
      only_with(first(cone), number(&Settings::source_to_axis_mm, {1e-6, 1e9},
                                    {"source-to-axis", "millimetres", "Along the central ray."})),
      only_with(first(cone), number(&Settings::axis_to_detector_mm, {0, 1e9},
                                    {"axis-to-detector", "millimetres", "Along the central ray."})),
      only_with(first(scaled), number(&Settings::voxel_size_um, {1e-6, 1e9},
                                      {"voxel-size", "micrometres",
                                       "Before binning. Not set: the pixel divided by the "
                                       "magnification."})),
      only_with(oblique, number(&Settings::central_row, {-1e6, 1e6},
                                {"central-row", "row",
                                 "The raw row that the central ray meets. Not set: the middle."})),
      only_with(oblique, number(&Settings::detector_roll_deg, {-10, 10},
                                {"detector-roll", "degrees",
                                 "The detector's turn in its own plane. Positive where the axis's "
                                 "column grows with the row."})),
      only_with(cone, number(&Settings::detector_tilt_deg, {-45, 45},
                             {"detector-tilt", "degrees",
                              "Positive where the last row is farther from the source than the "
                              "first."})),
      only_with(cone, number(&Settings::detector_yaw_deg, {-45, 45},
                             {"detector-yaw", "degrees",
                              "Positive where the last column is farther from the source than the "
                              "first."})),
      only_with(circular, number(&Settings::lamino_angle_deg, {-kMaxLaminoDeg, kMaxLaminoDeg},
                                 {"lamino-angle", "degrees",
                                  "How far the axis leans from square to the beam. 0 is "
                                  "tomography."})),
      only_with(lamino, integer(&Settings::lamino_start_row, {0, 1e6},
                                {"lamino-start-row", "slice",
                                 "The first slice that laminography makes, before binning."})),
      only_with(lamino,
                integer(&Settings::lamino_end_row, {-1, 1e6},
                        {"lamino-end-row", "slice", "The slice after its last. -1: to the end."})),
      number(&Settings::rise_per_turn, {-1e6, 1e6},
             {"rise-per-turn", "rows",
              "For a helix: how far the sample moves towards row 0 in a turn. Not set: as the "
              "frames' heights say."}),
      only_with(first(vector),
                notation(&Settings::vectors, print_vectors, parse_vectors,
                         {"vectors", "millimetres",
                          "ASTRA's 12 numbers for each view; on the command line, a file of them. "
                          "Frames take the views in turn, by their numbers, unless they bring "
                          "their own."})),
      only_with(first(vector),
                choice(&Settings::vector_beam, VectorBeam{}, kVectorBeamNames,
                       {"vector-beam", "",
                        "Whether a view's first three numbers are the source (ASTRA's cone_vec) or "
                        "the rays' direction (parallel3d_vec)."})),
  };
}

void validate_geometry(Settings const& settings) {
  if (is_cone(settings)) validate_cone(settings);
  if (is_vector(settings)) validate_vectors(settings);
  if (settings.lamino_end_row != -1 && settings.lamino_end_row <= settings.lamino_start_row) {
    fail(ErrorCode::kInvalidArgument,
         "lamino-end-row ({}) must be above lamino-start-row ({}), or -1", settings.lamino_end_row,
         settings.lamino_start_row);
  }
  if (settings.rise_per_turn.value_or(0) != 0) {
    require_tall_geometry(settings);
    require_tall_method(settings.reconstruction_algorithm);
  }
  if (is_level(settings)) return;
  require_method_for_oblique_rays(settings.reconstruction_algorithm,
                                  {.cone = is_cone(settings),
                                   .vectors = is_vector(settings),
                                   .roll_rad = to_radians(settings.detector_roll_deg)});
  if (settings.finds_axis() && is_vector(settings)) {
    fail(ErrorCode::kInvalidArgument,
         "rotation-axis cannot be auto with geometry vector, whose vectors place the axis");
  }
}

}  // namespace halfturn
