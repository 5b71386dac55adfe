#include "gpu/runtime/step_compiler.h"

#include <nvrtc.h>

#include <array>
#include <memory>

#include "gpu/runtime/check.h"
#include "gpu/runtime/driver.h"
#include "pipeline/core/error.h"
#include "pipeline/core/extent.h"

namespace halfturn::gpu {
namespace {

constexpr int kThreads = 256;

constexpr std::string_view kStart = R"(
#define NAN __int_as_float(0x7fffffff)
#define INFINITY __int_as_float(0x7f800000)
#define M_PI 3.14159265358979323846
)";

constexpr std::string_view kEntry = R"source(
#line 1 "the call of float step(Pixel)"
extern "C" __global__ void halfturn_step(halfturn::PixelPlanes const planes) {
  int const column = blockIdx.y * blockDim.x + threadIdx.x;
  if (column >= planes.columns) return;
  Pixel const pixel(planes, blockIdx.x / planes.rows, blockIdx.x % planes.rows, column);
  pixel.store(step(pixel));
}
)source";

void* nvrtc() {
  static void* const library = open_library(fmt::format("libnvrtc.so.{}", CUDART_VERSION / 1000));
  return library;
}

}  // namespace

std::string compile_step(std::string const& source, int generation) {
  std::string const whole = fmt::format("{}{}{}", kStart, source, kEntry);
  nvrtcProgram program = nullptr;
  std::array const headers{"math.h"};  // Its functions are built in.
  std::array const contents{""};
  HALFTURN_FROM(nvrtc, nvrtcCreateProgram)(&program, whole.c_str(), "step", 1, contents.data(),
                                           headers.data());
  std::unique_ptr<nvrtcProgram, decltype(&nvrtcDestroyProgram)> const owner(
      &program, HALFTURN_FROM(nvrtc, nvrtcDestroyProgram));
  std::string const architecture = fmt::format("--gpu-architecture=sm_{}", generation);
  // 940 is a function that does not return a value, and 161 our own pragma.
  std::array const options{architecture.c_str(), "--std=c++17", "--diag-error=940",
                           "--diag-suppress=161", "--device-as-default-execution-space"};
  nvrtcResult const status =
      HALFTURN_FROM(nvrtc, nvrtcCompileProgram)(program, options.size(), options.data());
  std::size_t size = 0;
  if (status != NVRTC_SUCCESS) {
    HALFTURN_FROM(nvrtc, nvrtcGetProgramLogSize)(program, &size);
    std::string log(size, '\0');
    HALFTURN_FROM(nvrtc, nvrtcGetProgramLog)(program, log.data());
    fail(ErrorCode::kInvalidArgument, "the step does not compile:\n{}", log.c_str());
  }
  HALFTURN_FROM(nvrtc, nvrtcGetCUBINSize)(program, &size);
  std::string code(size, '\0');
  HALFTURN_FROM(nvrtc, nvrtcGetCUBIN)(program, code.data());
  return code;
}

void const* CompiledSteps::find(Card const& card, std::string const& source) {
  std::scoped_lock const lock(mutex_);
  void const*& entry = functions_[source];
  if (entry != nullptr) return entry;
  std::string const code = compile_step(source, card.generation);
  check(cudaSetDevice(card.index), "choosing the card");  // Makes its context current.
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  check(HALFTURN_FROM(driver, cuModuleLoadData)(&module, code.data()), "loading a step");
  check(HALFTURN_FROM(driver, cuModuleGetFunction)(&function, module, "halfturn_step"),
        "loading a step");
  return entry = function;
}

void CompiledSteps::launch(cudaStream_t stream, void const* compiled, PixelPlanes planes) {
  static auto* const launch_kernel = HALFTURN_FROM(driver, cuLaunchKernel);
  std::array<void*, 1> arguments{&planes};
  check(launch_kernel(static_cast<CUfunction>(const_cast<void*>(compiled)),
                      planes.views * planes.rows, ceil_div(planes.columns, kThreads), 1, kThreads,
                      1, 1, 0, stream, arguments.data(), nullptr),
        "launching a step");
}

}  // namespace halfturn::gpu
