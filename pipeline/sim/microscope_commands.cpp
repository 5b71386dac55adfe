#include <nlohmann/json.hpp>

#include "pipeline/core/error.h"
#include "pipeline/sim/microscope.h"

namespace halfturn {
namespace {

using Json = nlohmann::json;

Json json_of(Vec3 vector) { return {vector.x, vector.y, vector.z}; }

Vec3 vector_of(Json const& value, std::string const& key) {
  if (!value.is_array() || value.size() != 3 || !value[0].is_number() || !value[1].is_number() ||
      !value[2].is_number()) {
    fail(ErrorCode::kInvalidArgument, "{} must be three numbers: x, y and z", key);
  }
  return {value[0].get<double>(), value[1].get<double>(), value[2].get<double>()};
}

MicroscopePose commanded(MicroscopePose pose, Json const& request) {
  Vec3 move;
  for (auto const& [key, value] : request.items()) {
    if (key == "stage_mm") {
      pose.stage_mm = vector_of(value, key);
    } else if (key == "move_mm") {
      move = vector_of(value, key);
    } else if (key != "magnification") {
      fail(ErrorCode::kInvalidArgument,
           "unknown key '{}': there are stage_mm, move_mm and magnification", key);
    } else if (value.is_number()) {
      pose.magnification = value.get<double>();
    } else {
      fail(ErrorCode::kInvalidArgument, "magnification must be a number");
    }
  }
  pose.stage_mm = pose.stage_mm + move;
  return pose;
}

}  // namespace

std::string Microscope::answer(std::string const& request) {
  try {
    Json const command = Json::parse(request, nullptr, /*allow_exceptions=*/false);
    if (!command.is_object()) fail(ErrorCode::kInvalidArgument, "a command is a JSON object");
    MicroscopeState const now = command.empty() ? state() : go_to(commanded(state().pose, command));
    Json reply{{"stage_mm", json_of(now.pose.stage_mm)},
               {"magnification", now.pose.magnification},
               {"pixel_size", now.pixel_size_um},
               {"scan", now.scan},
               {"drained", nullptr}};
    if (now.drained) {
      reply["drained"] = {{"centre_mm", json_of(now.drained->centre_mm)},
                          {"radius_mm", now.drained->radius_mm}};
    }
    return reply.dump();
  } catch (Error const& error) {
    return Json{{"error", error.what()}}.dump();
  }
}

}  // namespace halfturn
