#pragma once

// Between the C interface's types and ours.

#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "clients/c/halfturn.h"
#include "pipeline/arrays/foreign_array.h"
#include "pipeline/batch/file_recon.h"
#include "pipeline/batch/workbench.h"

namespace halfturn::c {

struct Device {
  explicit Device(std::shared_ptr<Backend> opened) : backend(std::move(opened)), bench(*backend) {}

  std::shared_ptr<Backend> backend;
  std::mutex bench_mutex;
  Workbench bench;
};

/// Runs the body of a call, and turns what it throws into a status and `halfturn_error`.
std::int32_t answer(std::function<void()> const& body);

// These throw `kInvalidArgument`, with `name` where they have one.
std::vector<ForeignArray> blocks_of(HalfturnArray const& array, Backend const& backend,
                                    std::string_view name);
ForeignArray array_of(HalfturnArray const& array, Backend const& backend, std::string_view name);
ForeignOutput output_of(HalfturnArray const& array, Backend const& backend);

/// The settings of a JSON object, and which of them it states.
FileJob job_of(char const* settings);

}  // namespace halfturn::c

struct HalfturnMemory {
  halfturn::Buffer buffer;
};

struct HalfturnDevice {
  std::shared_ptr<halfturn::c::Device> device;
};
