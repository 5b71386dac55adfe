#include "server/state/formats.h"

#include <google/protobuf/util/json_util.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "pipeline/core/error.h"
#include "pipeline/live/engine.h"
#include "pipeline/settings/table.h"
#include "pipeline/stream/frame/host_pixels.h"
#include "server/log.h"
#include "server/steering/messages.h"

namespace halfturn::server {
namespace {

using Json = nlohmann::json;
using Texts = std::map<std::string, std::string>;

constexpr int kVersion = 1;

/// Leaves `file` after the JSON.
Json read_json(std::istream& file) {
  if (!file) fail(ErrorCode::kIo, "{}", system_reason());
  Json json;
  file >> json;
  if (json.at("version") != kVersion) {
    fail(ErrorCode::kIo, "it has version {}, and this halfturn reads {}", json["version"].dump(),
         kVersion);
  }
  return json;
}

Json read_json(std::filesystem::path const& path) {
  std::ifstream file(path);
  return read_json(file);
}

/// Only what is not at its default, so that a later version's new defaults apply.
Texts texts_of(Settings const& settings) {
  Texts texts;
  for (SettingInfo const& setting : setting_table()) {
    std::string const text = setting.print(settings);
    if (text != setting.print({})) texts[std::string(setting.name)] = text;
  }
  return texts;
}

Settings settings_of(Texts const& texts) {
  for (auto const& [name, text] : texts) find_setting(name);
  Settings settings;
  for (SettingInfo const& setting : setting_table()) {  // One row may undo an earlier one.
    auto const found = texts.find(std::string(setting.name));
    if (found != texts.end()) setting.set(settings, found->second);
  }
  return settings;
}

}  // namespace

StateContents settings_contents(Revision const& now, Settings const& started,
                                StateOptions const& options) {
  Json const json{{"version", kVersion},
                  {"revision", now.number},
                  {"settings", texts_of(now.settings)},
                  {"started", texts_of(started)},
                  {"given", options.given_settings}};
  return {json.dump(2) + "\n"};
}

Revision read_saved_settings(std::filesystem::path const& path, Settings const& started,
                             StateOptions const& options) {
  Json const json = read_json(path);
  Settings const saved = settings_of(json.at("settings").get<Texts>());
  Settings const started_then = settings_of(json.at("started").get<Texts>());
  auto const given_then = json.at("given").get<std::set<std::string>>();

  Settings settings = saved;
  for (SettingInfo const& setting : setting_table()) {
    std::string const name(setting.name);
    bool const newly_given = options.given_settings.contains(name) && !given_then.contains(name);
    if (newly_given || setting.get(started) != setting.get(started_then)) {
      setting.set(settings, setting.get(started));
    }
  }
  bool const unchanged = settings == saved;
  settings.user_steps = started.user_steps;
  validate(settings);

  std::string restored;
  for (SettingInfo const& setting : setting_table()) {
    if (setting.get(settings) == setting.get(started)) continue;
    restored += fmt::format(" {}={:.60}", setting.name, setting.print(settings));
  }
  if (!restored.empty()) log(Severity::kInfo, "restored the settings" + restored);
  return {json.at("revision").get<std::uint64_t>() + (unchanged ? 0 : 1), settings};
}

StateContents stated_contents(Texts const& adopted) {
  return {Json{{"version", kVersion}, {"settings", adopted}}.dump(2) + "\n"};
}

Texts read_saved_stated(std::filesystem::path const& path, StateOptions const& options) {
  auto adopted = read_json(path).at("settings").get<Texts>();
  std::erase_if(adopted, [&](auto const& entry) {
    return options.given_settings.contains(std::string(find_setting(entry.first).name));
  });
  return adopted;
}

StateContents monitors_contents(std::vector<MonitorStatus> const& monitors) {
  Json list = Json::array();
  Json origins = Json::object();
  for (MonitorStatus const& status : monitors) {
    if (auto const& at = status.spec.origin) origins[status.spec.name] = {at->x, at->y, at->z};
    list.push_back(
        Json::parse(json_of(to_proto(status).monitor(), "the monitor " + status.spec.name)));
  }
  return {Json{{"version", kVersion}, {"monitors", list}, {"origins", origins}}.dump(2) + "\n"};
}

std::vector<MonitorSpec> read_saved_monitors(std::filesystem::path const& path) {
  Json const json = read_json(path);
  Json const origins = json.value("origins", Json::object());
  std::vector<MonitorSpec> specs;
  for (Json const& entry : json.at("monitors")) {
    v1::Monitor monitor;
    if (!google::protobuf::util::JsonStringToMessage(entry.dump(), &monitor).ok()) {
      fail(ErrorCode::kIo, "this is no monitor: {}", entry.dump());
    }
    MonitorSpec& spec = specs.emplace_back(from_proto(monitor));
    if (auto const at = origins.find(spec.name); at != origins.end()) {
      spec.origin = Vec3{at->at(0).get<double>(), at->at(1).get<double>(), at->at(2).get<double>()};
    }
    validate(spec);
  }
  return specs;
}

std::optional<StateContents> references_contents(DarksAndFlats const& in_use) {
  auto const is_new = [](ReferenceFrames const& of) {
    return of.series && of.series->number != kRestoredSeries;
  };
  if (!in_use[1].series || std::ranges::none_of(in_use, is_new)) return std::nullopt;
  auto const describe = [](ReferenceFrames const& of) {
    return Json{{"frames", of.frames}, {"time_ns", Duration(of.time.time_since_epoch()).count()}};
  };
  FrameFormat const& format = in_use[1].series->format;
  Json const header{{"version", kVersion},          {"rows", format.rows},
                    {"columns", format.columns},    {"type", name_of(format.dtype)},
                    {"darks", describe(in_use[0])}, {"flats", describe(in_use[1])}};
  return StateContents{header.dump() + "\n", in_use[0].frames + in_use[1].frames,
                       [in_use](std::size_t index) {
                         auto const& [darks, flats] = in_use;
                         return index < darks.frames ? darks.series->frame(index)
                                                     : flats.series->frame(index - darks.frames);
                       }};
}

void restore_references(std::filesystem::path const& path, Engine& engine) {
  std::ifstream file(path, std::ios::binary);
  Json const header = read_json(file);
  file.ignore();  // The line's end.
  auto const dtype = parse_dtype(header.at("type").get<std::string>());
  FrameFormat const format{header.at("rows").get<int>(), header.at("columns").get<int>(),
                           dtype.value_or(DType::kFloat16)};
  int const darks = header.at("darks").at("frames").get<int>();
  int const flats = header.at("flats").at("frames").get<int>();
  auto const time_of = [&](char const* kind) {
    return WallTime(Duration(header.at(kind).at("time_ns").get<std::int64_t>()));
  };
  std::array const times{time_of("darks"), time_of("flats")};
  std::uintmax_t const bytes = std::filesystem::file_size(path) - file.tellg();
  if (format.rows < 1 || format.columns < 1 || format.dtype == DType::kFloat16 || darks < 0 ||
      flats < 1 || bytes % format.bytes() != 0 ||
      bytes / format.bytes() != std::uintmax_t{0} + darks + flats) {
    fail(ErrorCode::kIo, "its size is not what its header says");
  }

  auto const pixels = allocate_pixels(format.bytes());
  for (int i = 0; i < darks + flats; ++i) {
    if (!file.read(reinterpret_cast<char*>(pixels.get()), format.bytes())) {
      fail(ErrorCode::kIo, "{}", system_reason());
    }
    bool const dark = i < darks;
    FrameHeader const frame{.format = format,
                            .number = static_cast<std::uint64_t>(dark ? i : i - darks),
                            .type = dark ? FrameType::kDark : FrameType::kFlat};
    engine.restore_reference({frame, pixels}, times.at(dark ? 0 : 1));
  }
  auto const age = std::chrono::floor<std::chrono::minutes>(WallTime::clock::now() - times[1]);
  log(Severity::kInfo, fmt::format("restored {} darks and {} flats, which are {} minutes old",
                                   darks, flats, age.count()));
}

}  // namespace halfturn::server
