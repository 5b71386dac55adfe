#include "server/devices/tuning_cache.h"

#include <toml++/toml.h>

#include <array>
#include <fstream>
#include <utility>

#include "pipeline/core/error.h"
#include "pipeline/io/partial_output.h"
#include "server/process.h"

namespace halfturn::server {
namespace {

constexpr int kVersion = 1;

constexpr std::array kSpeeds{std::pair{"direct_float16", &BackendSpeeds::direct_float16},
                             std::pair{"direct_float32", &BackendSpeeds::direct_float32},
                             std::pair{"fourier_samples", &BackendSpeeds::fourier_samples},
                             std::pair{"fourier_voxels", &BackendSpeeds::fourier_voxels}};

std::string key_of(BackendInfo const& device) { return device.name + ": " + device.device; }

toml::table read_cache(std::filesystem::path const& path) {
  if (std::error_code ignored; !std::filesystem::exists(path, ignored)) {
    return toml::table{{"version", kVersion}};
  }
  try {
    toml::table cache = toml::parse_file(path.string());
    if (cache["version"].value_or(0) != kVersion) {
      fail(ErrorCode::kInvalidArgument, "{} is not a tuning cache of version {}", path.string(),
           kVersion);
    }
    return cache;
  } catch (toml::parse_error const& error) {
    fail(ErrorCode::kInvalidArgument, "{}:{}: {}", path.string(), error.source().begin.line,
         error.description());
  }
}

}  // namespace

std::filesystem::path tuning_cache_path() {
  if (std::string const given = environment_variable("HALFTURN_TUNING"); !given.empty()) {
    return given == "none" ? "" : given;
  }
  std::string folder = environment_variable("XDG_CACHE_HOME");
  std::string const home = environment_variable("HOME");
  if (folder.empty() && !home.empty()) folder = home + "/.cache";
  return folder.empty() ? "" : folder + "/halfturn/tuning.toml";
}

std::optional<Tuning> load_tuning(std::filesystem::path const& path, BackendInfo const& device) {
  toml::table const cache = read_cache(path);
  auto const entry = cache[key_of(device)];
  if (!entry) return std::nullopt;
  Tuning tuning;
  for (auto const& [name, member] : kSpeeds) {
    double const speed = tuning.speeds.*member = entry["speeds"][name].value_or(0.0);
    if (speed >= 1 && speed < 1e20) continue;
    fail(ErrorCode::kInvalidArgument, "{} has no sensible speed {}", path.string(), name);
  }
  if (auto const* choices = entry["choices"].as_table()) {
    for (auto const& [name, value] : *choices) {
      tuning.choices.push_back({std::string(name.str()), value.value_or(std::string())});
    }
  }
  return tuning;
}

void store_tuning(std::filesystem::path const& path, BackendInfo const& device,
                  Tuning const& tuning, std::string const& note) {
  toml::table choices;
  for (KernelChoice const& choice : tuning.choices) choices.insert(choice.name, choice.value);
  toml::table speeds;
  for (auto const& [name, member] : kSpeeds) speeds.insert(name, tuning.speeds.*member);
  toml::table cache = read_cache(path);
  cache.insert_or_assign(key_of(device),
                         toml::table{{"note", note}, {"choices", choices}, {"speeds", speeds}});

  PartialOutput const partial(path, 0);
  std::ofstream file(partial.path());
  file << cache << '\n';
  file.close();
  if (!file) fail(ErrorCode::kIo, "cannot write {}", path.string());
  rename_output(partial.path(), path);
}

std::string apply_cached_tuning(Backend& backend) {
  std::filesystem::path const path = tuning_cache_path();
  try {
    auto const tuning = path.empty() ? std::nullopt : load_tuning(path, backend.info());
    if (!tuning) return "";
    backend.tune(*tuning);
    return "tuned by " + path.string();
  } catch (Error const& error) {
    return fmt::format("not tuned, because {}", error.what());
  }
}

}  // namespace halfturn::server
