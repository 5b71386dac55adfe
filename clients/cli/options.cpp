#include "clients/cli/options.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <sstream>

#include "clients/cli/files/stored_scan.h"
#include "clients/cli/interrupt.h"
#include "clients/cli/security.h"
#include "pipeline/core/error.h"
#include "pipeline/io/scans/mask_file.h"
#include "pipeline/io/tables/text_file.h"
#include "pipeline/io/tables/text_table.h"
#include "pipeline/settings/distortion_text.h"
#include "pipeline/settings/idle.h"
#include "pipeline/settings/mask_text.h"
#include "pipeline/settings/table.h"
#include "pipeline/settings/vector_table.h"
#include "server/process.h"

namespace halfturn::cli {
namespace {

std::string flag_of(SettingInfo const& setting) { return fmt::format("--{}", setting.name); }

/// A daemon reads no files for its clients, so a table is read here and travels as text.
std::string setting_text(SettingInfo const& setting, std::string const& given) {
  if (setting.name == "distortion" && names_distortion_file(given)) {
    return read_text_file(given, kMaxDistortionBytes, "file of distortion coefficients");
  }
  if (setting.name != "vectors" || given == "none" || given == "default" ||
      given.starts_with('[')) {
    return given;
  }
  std::vector<std::string> notes;
  std::string text = print_vectors(read_vector_table(given, notes));
  for (std::string const& note : notes) print_note(note);
  return text;
}

std::string value_name(SettingInfo const& setting) {
  if (setting.name == "vectors" || setting.name == "distortion") return "FILE";
  switch (setting.type) {
    case SettingType::kBool:
      return "true|false";
    case SettingType::kChoice:
      return fmt::format("{}", fmt::join(setting.choices, "|"));
    case SettingType::kInteger:
      return "N";
    case SettingType::kText:
      return "TEXT";
    default:
      return "NUMBER";
  }
}

std::vector<int> read_devices(Arguments const& arguments) {
  constexpr std::size_t kMaxDevices = 64;
  if (!arguments.has("--devices")) return {arguments.integer("--device", 0)};
  if (arguments.has("--device")) {
    fail(ErrorCode::kInvalidArgument, "give {} or {}, not both", arguments.label("--device"),
         arguments.label("--devices"));
  }
  std::size_t const count = std::ranges::count(arguments.text("--devices"), ',') + 1;
  auto devices = arguments.integers("--devices", count);
  if (count > kMaxDevices || std::ranges::min(devices) < 0) {
    arguments.refuse("--devices",
                     fmt::format("up to {} numbers of GPUs, such as 0,1", kMaxDevices));
  }
  return devices;
}

}  // namespace

Options settings_options(bool live) {
  Options options{{.name = "--config",
                   .value = "FILE",
                   .help = "A TOML file whose keys are the names of flags. Flags override it."}};
  for (auto const& setting : setting_table()) {
    if (setting.live_only && !live) continue;
    bool const has_default = !std::holds_alternative<std::monostate>(setting.get({}));
    options.push_back({.name = flag_of(setting),
                       .value = value_name(setting),
                       .help = std::string(setting.help),
                       .fallback = has_default ? setting.print({}) : "",
                       .group = "Settings"});
  }
  options.push_back(
      {.name = "--pixel-mask",
       .value = "FILE",
       .help =
           "Sets masked-pixels to those that are not 0 in a TIFF, an HDF5 file or FILE::/dataset.",
       .group = "Settings"});
  return options;
}

bool is_stated(Arguments const& arguments, std::string const& flag) {
  return arguments.has(flag) && arguments.label(flag) == flag;
}

void read_setting(Arguments const& arguments, SettingInfo const& setting, Settings& settings) {
  auto const flag = flag_of(setting);
  if (!arguments.has(flag)) return;
  // A file that lists every setting has this where nobody chose an axis.
  if (flag == "--rotation-axis-auto" && arguments.text(flag) == "manual" &&
      !is_stated(arguments, flag)) {
    return;
  }
  try {
    setting.set(settings, setting_text(setting, arguments.text(flag)));
  } catch (Error const& error) {
    auto const label = arguments.label(flag);
    if (label == flag) throw;
    fail(error.code(), "{}: {}", label.substr(0, label.rfind(':')), error.what());
  }
}

Settings read_settings(Arguments const& arguments, Settings settings) {
  for (auto const& setting : setting_table()) read_setting(arguments, setting, settings);
  if (arguments.has("--pixel-mask")) {
    if (arguments.has("--masked-pixels")) {
      fail(ErrorCode::kInvalidArgument, "pixel-mask and masked-pixels cannot both be given");
    }
    MaskImage const image = read_mask_file(arguments.text("--pixel-mask"));
    set_setting(settings, "masked-pixels",
                print_mask(mask_of(image.rows, image.columns, image.masked)));
  }
  return settings;
}

void require_effect_of_flags(Arguments const& arguments, Settings const& settings) {
  for (auto const& setting : setting_table()) {
    if (is_stated(arguments, flag_of(setting))) require_effect(setting, settings);
  }
}

Options backend_options() {
  return {{.name = "--backend",
           .help = "auto takes the GPU where there is one. cuda never falls back to the CPU.",
           .fallback = "auto",
           .choices = {"auto", "cuda", "cpu"}},
          {.name = "--device", .value = "N", .help = "Which GPU to use.", .fallback = "0"},
          {.name = "--memory-budget",
           .value = "SIZE",
           .help = "The most device memory to use (on the CPU: memory), such as 8G. Default: most "
                   "of what is free."}};
}

std::vector<server::BackendChoice> read_backends(Arguments const& arguments) {
  std::size_t const limit =
      arguments.has("--memory-budget") ? arguments.bytes("--memory-budget") : 0;
  return server::choose_backends(arguments.text("--backend"), read_devices(arguments), limit);
}

Option box_option() {
  return {.name = "--box",
          .value = "Z0:Z1,Y0:Y1,X0:X1",
          .help =
              "A block of the volume: its slices, rows and columns, in voxels at the current "
              "settings. Ends are exclusive. Default: the whole volume."};
}

Box read_box(Arguments const& arguments) {
  std::istringstream text(arguments.text("--box"));
  std::array<int, 3> first{};
  std::array<int, 3> end{};
  for (std::size_t i = 0; i < 3; ++i) {
    char comma = ',';
    char colon = 0;
    if (i > 0) text >> comma;
    text >> first.at(i) >> colon >> end.at(i);
    if (!text || comma != ',' || colon != ':' || first.at(i) < 0 || end.at(i) <= first.at(i) ||
        (i == 2 && !text.eof())) {
      arguments.refuse("--box", "three ranges that are not empty, such as 0:8,100:164,0:512");
    }
  }
  return {{first[0], first[1], first[2]},
          {end[0] - first[0], end[1] - first[1], end[2] - first[2]}};
}

Option support_mask_option() {
  return {.name = "--support-mask",
          .value = "FILE",
          .help =
              "A TIFF or FILE::/dataset, of one slice or the whole volume. A solver holds voxels "
              "at 0 where it is 0."};
}

std::shared_ptr<SupportMask const> read_support_mask(Arguments const& arguments) {
  if (!arguments.has("--support-mask")) return nullptr;
  MaskImage const file = read_mask_stack(arguments.text("--support-mask"));
  SupportMask mask{{file.images, file.rows, file.columns},
                   std::vector<std::uint8_t>(ceil_div<std::size_t>(file.masked.size(), 8))};
  for (std::size_t i = 0; i < file.masked.size(); ++i) {
    if (file.masked[i]) mask.bits[i / 8] |= 0x80U >> i % 8;
  }
  return std::make_shared<SupportMask const>(std::move(mask));
}

Option step_option() {
  return {.name = "--step",
          .value = "FILE",
          .help =
              "The source of a correction of your own, which is compiled at the start. 'none' "
              "goes without those that a recording names.",
          .repeated = true};
}

std::vector<SourceStep> read_steps(Arguments const& arguments) {
  std::vector<SourceStep> steps;
  for (std::string const& path : arguments.texts("--step")) {
    if (path != "none") steps.emplace_back(path);
  }
  return steps;
}

std::vector<StepSpec> specs_of(std::vector<SourceStep> const& steps) {
  std::vector<StepSpec> specs(steps.size());
  std::ranges::transform(steps, specs.begin(), &SourceStep::spec);
  return specs;
}

Options server_options() {
  Options const own{
      {.name = "--server",
       .value = "HOST:PORT",
       .help = "The daemon's gRPC address. HALFTURN_SERVER in the environment gives it too.",
       .fallback = std::string(client::kDefaultAddress)}};
  return join({own, credential_options()});
}

client::Connection connect(Arguments const& arguments) {
  std::string const inherited = server::environment_variable("HALFTURN_SERVER");
  bool const inherit = !arguments.has("--server") && !inherited.empty();
  return client::Connection(inherit ? inherited : arguments.text("--server"), interruption(),
                            read_credentials(arguments));
}

}  // namespace halfturn::cli
