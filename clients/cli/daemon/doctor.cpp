#include <netdb.h>
#include <sys/socket.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cmath>
#include <cstring>
#include <filesystem>
#include <fstream>

#include "clients/cli/commands.h"
#include "pipeline/cluster/mpi_module.h"
#include "pipeline/compute/cpu/cpu_backend.h"
#include "pipeline/compute/cuda_module.h"
#include "pipeline/core/error.h"
#include "pipeline/io/hdf5/hdf5_checks.h"
#include "server/address.h"
#include "server/http/viewer_files.h"

namespace halfturn::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kGiB = std::size_t{1} << 30;

enum class Verdict { kOk, kNote, kMend };

struct Finding {
  Verdict verdict = Verdict::kOk;
  std::string text;
  std::string remedy;
};

/// What is only a note for `--backend auto` has to be mended for `cuda`.
Verdict without_gpu(Arguments const& arguments) {
  return arguments.text("--backend") == "cuda" ? Verdict::kMend : Verdict::kNote;
}

Finding check_driver(Arguments const& arguments) {
  std::string version;
  if (std::ifstream("/sys/module/nvidia/version") >> version) {
    return {Verdict::kOk, "NVIDIA's driver " + version + " is loaded"};
  }
  // Sandboxes and WSL have a driver without showing its module.
  if (fs::exists("/dev/nvidiactl") || fs::exists("/dev/dxg")) return {Verdict::kOk, "present"};
  return {without_gpu(arguments), "NVIDIA's driver is not loaded",
          "for a GPU, install the driver (580 or later for CUDA 13), and check it with nvidia-smi. "
          "A container needs --gpus all"};
}

/// An impulse at sample 1 has a spectrum that turns once round the unit circle.
Finding self_test(Backend& backend) {
  std::array<std::array<float, 2>, 16> values{{{0, 0}, {1, 0}}};
  Buffer const buffer = backend.allocate(sizeof values, Memory::kDevice);
  auto const queue = backend.make_queue(Priority::kUrgent);
  queue->copy(buffer.data(), values.data(), sizeof values);
  queue->fft({.columns = values.size()}, buffer.as<Complex>(), FftDirection::kForward);
  queue->copy(values.data(), buffer.data(), sizeof values);
  queue->finish();
  std::string const text = fmt::format("{}, with a budget of {},", backend.info().device,
                                       format_bytes(backend.memory().budget));
  if (std::abs(values[4][0]) + std::abs(values[4][1] + 1) < 1e-5) {
    return {Verdict::kOk, text + " passes a test"};
  }
  return {Verdict::kMend, text + " computes a wrong Fourier transform", "have it checked"};
}

Finding check_gpu(Arguments const& arguments) {
  std::vector<int> devices{arguments.integer("--device", 0)};
  if (arguments.has("--devices")) {
    devices =
        arguments.integers("--devices", std::ranges::count(arguments.text("--devices"), ',') + 1);
  }
  Finding all;
  try {
    for (int const device : devices) {
      Finding one = self_test(*load_cuda_backend({.device = device}));
      if (one.verdict != Verdict::kOk) return one;
      all.text += fmt::format("{}{}: {}", all.text.empty() ? "" : "; ", device, one.text);
    }
  } catch (Error const& error) {
    if (error.code() != ErrorCode::kUnavailable) throw;
    return {without_gpu(arguments), error.what(),
            "a GPU needs the driver, halfturn's CUDA module, and cuFFT of the module's release. "
            "Without them, --backend auto takes the CPU"};
  }
  return all;
}

/// Within the container's limit, where there is one.
std::size_t available_memory() {
  std::size_t available = 0;
  std::ifstream file("/proc/meminfo");
  for (std::string word; file >> word && word != "MemAvailable:";) continue;
  file >> available;
  available *= 1024;
  if (std::size_t limit = 0; std::ifstream("/sys/fs/cgroup/memory.max") >> limit) {
    available = std::min(available, limit);
  }
  return available;
}

Finding check_memory(Arguments const& arguments) {
  std::size_t needed = arguments.bytes("--staging-budget");
  if (arguments.has("--data-dir")) needed += arguments.bytes("--record-buffer");
  if (arguments.text("--backend") == "cpu" && arguments.has("--memory-budget")) {
    needed += arguments.bytes("--memory-budget");
  }
  std::size_t const available = available_memory();
  std::string const text = fmt::format("{} is available, and the daemon's buffers may take {}",
                                       format_bytes(available), format_bytes(needed));
  if (available >= needed) return {Verdict::kOk, text};
  return {Verdict::kMend, text,
          "free some, or lower --staging-budget, --record-buffer or --memory-budget"};
}

/// Binds the address as the daemon would, but does not listen.
Finding check_port(Arguments const& arguments, std::string const& flag) {
  auto const address = server::parse_address(arguments.label(flag), arguments.text(flag));
  addrinfo const hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  int problem = EINVAL;
  if (getaddrinfo(address.ip.c_str(), std::to_string(address.port).c_str(), &hints, &found) == 0) {
    int const descriptor = socket(found->ai_family, SOCK_STREAM, 0);
    int const on = 1;
    setsockopt(descriptor, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    problem = bind(descriptor, found->ai_addr, found->ai_addrlen) == 0 ? 0 : errno;
    close(descriptor);
    freeaddrinfo(found);
  }
  if (problem == 0) return {Verdict::kOk, address.text() + " is free"};
  return {Verdict::kMend, fmt::format("{}: {}", address.text(), std::strerror(problem)),
          problem == EADDRINUSE
              ? fmt::format("stop what uses it ('ss -ltnp' names it), or give another {}", flag)
              : fmt::format("give {} an address of this machine, and a port from 1024 up", flag)};
}

Finding check_data_dir(Arguments const& arguments) {
  if (!arguments.has("--data-dir")) {
    return {Verdict::kNote, "none is given",
            "recording, and keeping settings over a restart, need --data-dir"};
  }
  fs::path folder = fs::absolute(arguments.text("--data-dir"));
  std::error_code ignored;
  while (!fs::exists(folder, ignored) && folder.has_relative_path()) folder = folder.parent_path();
  if (!fs::is_directory(folder, ignored) || access(folder.c_str(), W_OK | X_OK) != 0) {
    return {Verdict::kMend, fmt::format("this user cannot write in {}", folder.string()),
            "name a folder that the daemon's user owns"};
  }
  auto const free = fs::space(folder).available;
  std::string const text = fmt::format("{} has {} free", folder.string(), format_bytes(free));
  if (free >= 10 * kGiB) return {Verdict::kOk, text};
  return {Verdict::kNote, text, "recordings will soon fill it"};
}

Finding check_filters() {
  std::string present;
  std::string absent;
  for (auto const& [name, available] : hdf5::filter_plugins()) {
    std::string& list = available ? present : absent;
    list += fmt::format("{}{}", list.empty() ? "" : ", ", name);
  }
  if (absent.empty()) return {Verdict::kOk, "reads " + present};
  return {Verdict::kNote,
          fmt::format("{}has no plugin for {}",
                      present.empty() ? "" : "reads " + present + ", but ", absent),
          "if your scans use one, install it (Debian: hdf5-filter-plugin-blosc-serial; conda: "
          "hdf5plugin), and name its folder in HDF5_PLUGIN_PATH"};
}

Finding check_viewer() {
  if (server::viewer_absence().empty()) return {Verdict::kOk, "is built in"};
  return {Verdict::kNote, fmt::format("is absent: {}", server::viewer_absence()),
          "build again with npm installed and HALFTURN_VIEWER on"};
}

Finding check_mpi() {
  try {
    cluster::load_mpi_module();
    return {Verdict::kOk, "the module loads"};
  } catch (Error const& error) {
    return {Verdict::kNote, error.what(), "only a job on several machines needs it"};
  }
}

void run(Arguments const& arguments) {
  int faults = 0;
  auto const check = [&](std::string_view subject, std::function<Finding()> const& examine) {
    Finding finding;
    try {
      finding = examine();
    } catch (std::exception const& error) {
      finding = {Verdict::kMend, error.what()};
    }
    faults += finding.verdict == Verdict::kMend ? 1 : 0;
    auto const* const verdict =
        std::array{"ok", "note", "MEND"}.at(static_cast<int>(finding.verdict));
    fmt::print("{:<5} {:<9} {}\n", verdict, subject, finding.text);
    if (!finding.remedy.empty()) fmt::print("{:<15} -> {}\n", "", finding.remedy);
  };
  if (arguments.text("--backend") != "cpu") {
    check("Driver", [&] { return check_driver(arguments); });
    check("GPU", [&] { return check_gpu(arguments); });
  }
  check("CPU", [] { return self_test(*make_cpu_backend()); });
  check("Memory", [&] { return check_memory(arguments); });
  check("gRPC", [&] { return check_port(arguments, "--listen"); });
  check("HTTP", [&] { return check_port(arguments, "--http"); });
  check("Data", [&] { return check_data_dir(arguments); });
  check("HDF5", check_filters);
  check("Viewer", check_viewer);
  check("MPI", check_mpi);
  if (faults > 0) fail(ErrorCode::kIo, "{} of the checks found something to mend", faults);
}

}  // namespace

Command doctor_command() {
  Options const options =
      only({"--config", "--listen", "--http", "--data-dir", "--backend", "--device", "--devices",
            "--memory-budget", "--staging-budget", "--record-buffer"},
           serve_command().options);
  return {.name = "doctor",
          .summary = "Check that this machine can run the daemon, and say what to mend.",
          .details = "It takes these flags of 'halfturn serve', and changes nothing.",
          .options = options,
          .run = run};
}

}  // namespace halfturn::cli
