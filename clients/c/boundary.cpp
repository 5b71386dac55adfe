#include "clients/c/boundary.h"

#include <algorithm>
#include <limits>
#include <map>
#include <new>
#include <nlohmann/json.hpp>

#include "pipeline/settings/idle.h"
#include "pipeline/settings/table.h"
#include "server/devices/backend_choice.h"

namespace halfturn::c {
namespace {

thread_local std::string last_error;

std::int32_t status_of(ErrorCode code) {
  switch (code) {
    case ErrorCode::kCancelled:
      return HALFTURN_CANCELLED;
    case ErrorCode::kInvalidArgument:
      return HALFTURN_INVALID_ARGUMENT;
    case ErrorCode::kNotFound:
      return HALFTURN_NOT_FOUND;
    case ErrorCode::kResourceExhausted:
      return HALFTURN_RESOURCE_EXHAUSTED;
    case ErrorCode::kFailedPrecondition:
      return HALFTURN_FAILED_PRECONDITION;
    case ErrorCode::kUnavailable:
      return HALFTURN_UNAVAILABLE;
    default:
      return HALFTURN_INTERNAL;
  }
}

Reach reach_of(HalfturnArray const& array, Backend const& backend, std::string_view name) {
  bool const card = backend.info().discrete_memory;
  if (array.on_card != 0 && !card) {
    fail(ErrorCode::kInvalidArgument, "{} is on a card, but the backend is {}", name,
         backend.info().name);
  }
  auto const fits = [](std::int64_t n) { return n >= 0 && n <= std::numeric_limits<int>::max(); };
  if (!std::ranges::all_of(array.shape, fits) || array.element < HALFTURN_UINT8 ||
      array.element > HALFTURN_BFLOAT16) {
    fail(ErrorCode::kInvalidArgument, "{} has a shape or a type that cannot be used", name);
  }
  return {.host = array.on_card == 0, .device = array.on_card != 0 || !card};
}

Extent3 extent_of(HalfturnArray const& array) {
  return {static_cast<int>(array.shape[1]), static_cast<int>(array.shape[2]),
          static_cast<int>(array.shape[3])};
}

SettingValue value_of(nlohmann::json const& value) {
  if (value.is_boolean()) return value.get<bool>();
  if (value.is_number_integer()) return value.get<std::int64_t>();
  if (value.is_number()) return value.get<double>();
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace

std::int32_t answer(std::function<void()> const& body) {
  try {
    body();
    return HALFTURN_OK;
  } catch (Error const& error) {
    last_error = error.what();
    return status_of(error.code());
  } catch (std::bad_alloc const&) {
    last_error = "the host's memory ran out";
    return HALFTURN_RESOURCE_EXHAUSTED;
  } catch (std::exception const& error) {
    last_error = error.what();
    return HALFTURN_INTERNAL;
  }
}

ForeignArray array_of(HalfturnArray const& array, Backend const& backend, std::string_view name) {
  Reach const reach = reach_of(array, backend, name);
  return {{static_cast<std::byte const*>(array.data),
           static_cast<Element>(array.element),
           extent_of(array),
           {array.strides[1], array.strides[2], array.strides[3]}},
          reach};
}

std::vector<ForeignArray> blocks_of(HalfturnArray const& array, Backend const& backend,
                                    std::string_view name) {
  ForeignArray const first = array_of(array, backend, name);
  std::vector<ForeignArray> blocks(array.shape[0], first);
  for (std::int64_t i = 0; i < array.shape[0]; ++i) blocks[i].values.data += i * array.strides[0];
  return blocks;
}

ForeignOutput output_of(HalfturnArray const& array, Backend const& backend) {
  Reach const reach = reach_of(array, backend, "the output");
  ArrayView view{static_cast<std::byte*>(array.data),
                 array.element == HALFTURN_FLOAT16 ? DType::kFloat16 : DType::kFloat32,
                 extent_of(array)};
  bool usable = array.element == HALFTURN_FLOAT16 || array.element == HALFTURN_FLOAT32;
  auto stride = static_cast<std::int64_t>(size_of(view.dtype));
  for (int axis = 3; axis >= 0; stride *= array.shape[axis--]) {
    usable = usable && (array.shape[axis] == 1 || array.strides[axis] == stride);
  }
  if (!usable) fail(ErrorCode::kInvalidArgument, "the output must be contiguous floats");
  view.shape.slices *= static_cast<int>(array.shape[0]);
  return {view, reach};
}

FileJob job_of(char const* settings) {
  auto const given = nlohmann::json::parse(settings != nullptr ? settings : "{}", nullptr, false);
  if (!given.is_object()) fail(ErrorCode::kInvalidArgument, "settings must be a JSON object");
  std::map<SettingInfo const*, SettingValue> stated;  // In the table's order.
  for (auto const& [name, value] : given.items()) {
    SettingInfo const& setting = find_setting(name);
    if (value.is_null()) continue;
    if (setting.live_only) {
      fail(ErrorCode::kInvalidArgument, "{} concerns a stream: give the views and angles to use",
           setting.key());
    }
    stated[&setting] = value_of(value);
  }
  FileJob job{.states_minus_log = stated.contains(&find_setting("minus-log")),
              .states_scan_type = stated.contains(&find_setting("file-type"))};
  for (auto const& [setting, value] : stated) setting->set(job.settings, value);
  validate(job.settings);
  require_effect_of_changes({}, job.settings);
  return job;
}

}  // namespace halfturn::c

std::int32_t halfturn_abi() { return HALFTURN_ABI; }

char const* halfturn_error() { return halfturn::c::last_error.c_str(); }

std::int32_t halfturn_open(char const* backend, std::int32_t card, std::uint64_t memory_budget,
                           HalfturnDevice** device) {
  return halfturn::c::answer([&] {
    *device = new HalfturnDevice{std::make_shared<halfturn::c::Device>(
        halfturn::server::choose_backend(backend, {card, memory_budget}).backend)};
  });
}

void halfturn_close(HalfturnDevice* device) { delete device; }

std::int32_t halfturn_allocate(HalfturnDevice* device, std::uint64_t bytes,
                               HalfturnMemory** memory) {
  return halfturn::c::answer([&] {
    *memory =
        new HalfturnMemory{device->device->backend->allocate(bytes, halfturn::Memory::kPinned)};
  });
}

void* halfturn_address(HalfturnMemory const* memory) { return memory->buffer.data(); }

void halfturn_free_memory(HalfturnMemory* memory) { delete memory; }
