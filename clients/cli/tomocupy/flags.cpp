#include "clients/cli/tomocupy/flags.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "clients/cli/files/stored_scan.h"
#include "clients/cli/options.h"
#include "pipeline/core/error.h"
#include "pipeline/core/words.h"

namespace halfturn::cli {
namespace {

constexpr char const* kDerived = "the output's name";
/// What such flags ask for is the axis, so they are never a reason to refuse.
constexpr std::string_view kOwnFinder =
    "halfturn has one way of finding the axis, with nothing to set";

/// Flags with TomocuPy's defaults, as "name=value name=value". A switch has no "=".
std::vector<std::pair<std::string, std::string>> flags_in(std::string_view list) {
  std::vector<std::pair<std::string, std::string>> flags;
  std::istringstream words{std::string(list)};
  for (std::string word; words >> word;) {
    std::size_t const sign = std::min(word.find('='), word.size());
    flags.emplace_back("--" + word.substr(0, sign), word.substr(std::min(sign + 1, word.size())));
  }
  return flags;
}

struct Lacking {
  std::string_view reason;
  std::string_view flags;
};

std::vector<Lacking> lacking_flags() {
  return {{"halfturn logs to standard error, and never writes the configuration",
           "logs-home=~/logs config-update"},
          {kOwnFinder,
           "rotation-axis-method=sift rotation-axis-pairs=[0,0] rotation-axis-sift-threshold=0.5 "
           "find-center-start-row=0 find-center-end-row=-1"},
          {"halfturn's ring removal has no such parameter", "fw-pad ti-mask=1 vo-all-dim=1"},
          {"halfturn's phase retrieval has no such parameter",
           "retrieve-phase-W=2e-4 retrieve-phase-pad=1 FFratio=100 FFdim=2 FFlog=0 FFpad=150"},
          {"halfturn chooses a Zarr's chunks, and compresses it with --compression zstd",
           "zarr-compression=blosclz zarr-chunk=8,64,64"},
          {"halfturn bounds its memory by --memory-budget", "large-data=False ldchunk=10"},
          {"use --flat-correction false and --minus-log false", "pre-processing=True"},
          {"halfturn has one way of turning frames", "rotate-proj-order=1"},
          {"halfturn corrects beam hardening by a polynomial, which --beam-hardening gives",
           "beam-hardening-method=none source-distance=36 read-scintillator read-pixel-size "
           "scintillator-material=LuAG_Ce scintillator-thickness=100 scintillator-density=6 "
           "sample-material=Fe sample-density=1 filter-1-auto=False filter-1-material=none "
           "filter-1-thickness=0 filter-1-density=1 filter-2-auto=False filter-2-material=none "
           "filter-2-thickness=0 filter-2-density=1 filter-3-auto=False filter-3-material=none "
           "filter-3-thickness=0 filter-3-density=1 calculate-source=none e-storage-ring=7 "
           "b-storage-ring=0.599 minimum-E=1000 maximum-E=200000 step-E=500 maximum-psi-urad=40"}};
}

/// What it writes for "not set", and what is so when nothing is asked for.
constexpr std::string_view kNotSet =
    "file-name=. flat-file-name=None dark-file-name=None out-path-name=None rotation-axis=-1 "
    "propagation-distance=0 retrieve-phase-alpha=0 lamino-angle=0 lamino-start-row=0 "
    "lamino-end-row=-1";

/// Its defaults for the flags that matter only while another has a value.
struct Defaults {
  std::string_view when;
  std::string_view flags;
};

std::vector<Defaults> dependent_defaults() {
  return {{"remove-stripe-method=fw", "fw-sigma=1 fw-filter=sym16 fw-level=7"},
          {"remove-stripe-method=ti", "ti-beta=0.022"},
          {"remove-stripe-method=vo-all", "vo-all-snr=3 vo-all-la-size=61 vo-all-sm-size=21"},
          {"retrieve-phase-method=Gpaganin", "retrieve-phase-delta-beta=1500"},
          {"reconstruction-algorithm=linerec", "circle-mask=false"}};
}

/// Numbers count by value, and neither case nor brackets matter.
bool same_value(std::string_view one, std::string_view other) {
  auto const plain = [](std::string_view value) {
    std::string text = lower_case(value);
    std::erase_if(text, [](char c) { return c == '[' || c == ']' || c == ' '; });
    if (char const* const home = std::getenv("HOME"); home != nullptr && text.starts_with('~')) {
      text.replace(0, 1, lower_case(home));
    }
    char* end = nullptr;
    double const number = std::strtod(text.c_str(), &end);
    return text.empty() || *end != '\0' ? text : fmt::format("{}", number);
  };
  return plain(one) == plain(other);
}

class Translation {
 public:
  Translation(Arguments arguments, Options const& options)
      : arguments_(std::move(arguments)), options_(options) {}

  Arguments run() {
    refuse_lacking();
    drop_at(kNotSet);
    if (arguments_.has("--file-name")) {
      // One of them may be from the configuration file, which the command line overrides.
      if (arguments_.has("FILE") && is_stated(arguments_, "--file-name")) {
        fail(ErrorCode::kInvalidArgument, "give only one of FILE and --file-name");
      }
      if (!arguments_.has("FILE")) set("FILE", arguments_.text("--file-name"), "--file-name");
    }
    if (!arguments_.has("FILE")) {
      fail(ErrorCode::kInvalidArgument, "FILE is required; see 'halfturn recon --help'");
    }
    if (arguments_.has("--compat")) add_defaults();
    if (arguments_.has("--compat") || arguments_.has("--file-name")) drop_idle_sweep_flags();
    name_output();
    return arguments_;
  }

 private:
  bool is(std::string const& flag, std::string_view value) const {
    return arguments_.has(flag) && same_value(arguments_.text(flag), value);
  }

  void set(std::string const& flag, std::string const& value, std::string const& label) {
    arguments_.add(flag, {{value}, label});
  }

  void drop(std::string const& flag) {
    auto const option = std::ranges::find(options_, flag, &Option::name);
    Arguments::Value unset{.label = flag, .given = false};
    if (option != options_.end() && !option->fallback.empty()) unset.words = {option->fallback};
    arguments_.add(flag, unset);
  }

  void drop_at(std::string_view values) {
    for (auto const& [flag, value] : flags_in(values)) {
      if (is(flag, value)) drop(flag);
    }
  }

  void fill(std::string_view defaults) {
    for (auto const& [flag, value] : flags_in(defaults)) {
      if (!arguments_.has(flag)) set(flag, value, flag);
    }
  }

  void refuse_lacking() const {
    std::vector<std::string> refused;
    for (Option const& option : options_) {
      if (!option.hidden || !arguments_.has(option.name)) continue;
      std::string const label = arguments_.label(option.name);
      // `value` is TomocuPy's default, which asks for no more than leaving the flag out does.
      // Its --fw-pad is a switch that is always on.
      bool const usual =
          option.value.empty() ? option.name == "--fw-pad" : is(option.name, option.value);
      if (!usual && option.help == kOwnFinder) {
        print_note(fmt::format("{} has no effect: {}", label, option.help));
      } else if (!usual) {
        refused.push_back(
            fmt::format("{} is a flag of TomocuPy that is not supported: {}", label, option.help));
      } else if (label == option.name) {
        print_note(fmt::format("{} is at TomocuPy's default, and has no effect here", label));
      }
    }
    if (!refused.empty()) fail(ErrorCode::kInvalidArgument, "{}", fmt::join(refused, "; "));
  }

  void add_defaults() {
    fill("reconstruction-type=try fbp-filter=parzen");
    if (!arguments_.has("--lamino-angle")) fill("reconstruction-algorithm=fourierrec");
    auto const follow = [&](bool on, std::string_view flags) { on ? fill(flags) : drop_at(flags); };
    for (auto const& [when, flags] : dependent_defaults()) {
      auto const [flag, value] = flags_in(when).front();
      follow(is(flag, value), flags);
    }
    follow(arguments_.has("--dezinger") && !is("--dezinger", "0"), "dezinger-threshold=5000");
    // Its own configuration files have these, which are no reason to slow down.
    for (auto const& [flag, value] :
         flags_in("nsino-per-chunk=8 nproj-per-chunk=8 max-read-threads=4 max-write-threads=8")) {
      if (is(flag, value) && !is_stated(arguments_, flag)) drop(flag);
    }
  }

  /// Scripts leave them in when they go from one type of reconstruction to another.
  void drop_idle_sweep_flags() {
    std::string const type = arguments_.text("--reconstruction-type");
    auto const drop_all = [&](std::string_view defaults) {
      drop_at(defaults);
      for (auto const& [flag, value] : flags_in(defaults)) {
        if (!arguments_.has(flag)) continue;
        print_note(fmt::format("{} has no effect with --reconstruction-type {}", flag, type));
        drop(flag);
      }
    };
    if (type != "try") drop_all("center-search-width=50 center-search-step=0.5");
    if (type != "try_lamino") drop_all("lamino-search-width=5 lamino-search-step=0.25");
    if (type == "full") drop_all("nsino=0.5");
  }

  void name_output() {
    std::string const format = arguments_.text("--save-format");
    if (arguments_.has("--output")) {
      for (char const* flag : {"--out-path-name", "--save-format"}) {
        if (!is_stated(arguments_, flag)) continue;
        fail(ErrorCode::kInvalidArgument, "give only one of --output and {}", flag);
      }
      return;
    }
    if (std::ranges::none_of(
            std::array{"--file-name", "--compat", "--out-path-name", "--save-format"},
            [&](char const* flag) { return arguments_.has(flag); })) {
      fail(ErrorCode::kInvalidArgument, "--output is required; see 'halfturn recon --help'");
    }
    std::filesystem::path input = arguments_.text("FILE");
    if (!input.has_filename()) input = input.parent_path();
    bool const full = arguments_.text("--reconstruction-type") == "full";
    std::string const name = input.stem();
    std::string output =
        input.parent_path().string() + (full ? "_rec/" + name + "_rec" : "_rec/try_center/" + name);
    if (arguments_.has("--out-path-name")) output = arguments_.text("--out-path-name");
    if (full && format != "tiff") {
      output.erase(output.find_last_not_of('/') + 1);
      output += format == "zarr" ? ".zarr" : ".h5";
    } else if (!output.ends_with('/')) {
      output += '/';
    }
    set("--output", output, kDerived);
  }

  Arguments arguments_;
  Options const& options_;
};

}  // namespace

std::vector<std::string> from_tomocupy_words(std::vector<std::string> words) {
  if (!words.empty() && words.front() == "recon_steps") words.front() = "recon";
  auto const given = [&](std::string const& flag) {
    return std::ranges::any_of(words, [&](std::string const& word) {
      return word == flag || word.starts_with(flag + "=");
    });
  };
  char const* const home = std::getenv("HOME");
  if (!given("--compat") || given("--config") || words.front() != "recon" || home == nullptr)
    return words;
  std::string const usual = std::string(home) + "/tomocupyon.conf";
  if (std::error_code ignored; std::filesystem::exists(usual, ignored)) {
    print_note(fmt::format("reading {}, as TomocuPy does; --config names another file", usual));
    words.insert(words.begin() + 1, {"--config", usual});
  }
  return words;
}

void add_tomocupy_options(Options& options) {
  Options const own{
      {"--file-name", "FILE",
       "The scan. For D/NAME.h5 the output is then under D_rec/, unless named."},
      {.name = "--compat",
       .help = "Gives TomocuPy's defaults, scale and origin too, so that its scripts make the same "
               "pictures.",
       .choices = {"tomocupy"}},
      {"--out-path-name", "PATH", "The output's folder, or its name without .h5 or .zarr."},
      {.name = "--save-format",
       .help = "h5 and h5nolinks both give one plain file.",
       .fallback = "tiff",
       .choices = {"tiff", "h5", "h5nolinks", "zarr"}},
      {.name = "--clear-folder",
       .help = "Remove all earlier slices, and replace another program's too.",
       .fallback = "False",
       .choices = {"True", "False", "true", "false"}},
      {"--nsino-per-chunk", "N", "The most slices to hold at a time, rounded up to 8."},
      {"--nproj-per-chunk", "N", "The most projections to read at a time."},
      {"--max-read-threads", "N", "The most threads to read with."},
      {"--max-write-threads", "N", "The most threads to write with."}};
  options = join({options, in_group("For TomocuPy's scripts", own)});
  for (auto const& [reason, flags] : lacking_flags()) {
    for (auto const& [flag, value] : flags_in(flags)) {
      // Its configuration files have the names in lower case.
      for (std::string const& name : {flag, lower_case(flag)}) {
        if (std::ranges::count(options, name, &Option::name) > 0) continue;
        options.push_back(
            {.name = name, .value = value, .help = std::string(reason), .hidden = true});
      }
    }
  }
}

Arguments from_tomocupy(Arguments arguments, Options const& options) {
  return Translation(std::move(arguments), options).run();
}

bool has_tomocupy_layout(Arguments const& arguments) {
  return arguments.label("--output") == kDerived;
}

}  // namespace halfturn::cli
