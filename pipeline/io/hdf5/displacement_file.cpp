#include "pipeline/io/hdf5/displacement_file.h"

#include <hdf5.h>

#include "pipeline/core/error.h"
#include "pipeline/io/hdf5/hdf5.h"
#include "pipeline/io/partial_output.h"
#include "pipeline/io/volume_formats.h"

namespace halfturn {
namespace {

using hdf5::Handle;

constexpr char const* kMark = "halfturn_displacement";

bool holds_fields(std::filesystem::path const& path) {
  hdf5::Lock const lock;
  return H5Aexists(hdf5::try_open_file(path).id(), kMark) > 0;
}

}  // namespace

void require_room_for_fields(std::filesystem::path const& path) {
  if (format_of(path) != OutputFormat::kHdf5) {
    fail(ErrorCode::kInvalidArgument, "{} must be an HDF5 file, such as field.h5", path.string());
  }
  require_replaceable(path, IfExists::kReplaceOurs, holds_fields);
}

void write_fields(std::filesystem::path const& path, std::span<StoredField const> fields) {
  require_room_for_fields(path);
  std::string const action = "write " + path.string();
  PartialOutput const partial(path, 4.0 * std::ssize(fields) * std::ssize(fields.front().numbers));
  hdf5::Lock const lock;
  Handle file(H5Fcreate(partial.path().c_str(), H5F_ACC_TRUNC, H5P_DEFAULT,
                        hdf5::access_without_locks().id()),
              action);
  hdf5::write_attribute(file.id(), kMark, std::int64_t{1});
  auto const write = [&](char const* name, hid_t type, std::vector<std::uint64_t> const& shape,
                         void const* values) {
    hdf5::write_dataset(file.id(), name, type, shape, values, action).close(action);
  };
  for (auto const& [name, member] :
       {std::pair("before", &StoredField::before), {"after", &StoredField::after}}) {
    std::vector<std::int64_t> numbers;
    for (StoredField const& field : fields) numbers.push_back(field.*member);
    write(name, H5T_NATIVE_INT64, {fields.size()}, numbers.data());
  }

  Extent3 const grid = fields.front().grid;
  int first = 0;
  auto const write_next = [&](char const* name, std::vector<std::uint64_t> const& of_a_point) {
    std::vector<std::uint64_t> shape{fields.size()};
    for (int const edge : {grid.slices, grid.rows, grid.columns}) shape.push_back(edge);
    int count = 1;
    for (std::uint64_t const edge : of_a_point) count *= static_cast<int>(shape.emplace_back(edge));
    std::vector<float> values;
    for (StoredField const& field : fields) {
      for (std::int64_t point = 0; point < grid.count(); ++point) {
        float const* const own = &field.numbers.at(point * StoredField::kNumbers + first);
        values.insert(values.end(), own, own + count);
      }
    }
    write(name, H5T_NATIVE_FLOAT, shape, values.data());
    first += count;
  };
  write_next("points", {3});
  write_next("moves", {3});
  write_next("quality", {});
  write_next("strain", {3, 3});
  file.close(action);
  rename_output(partial.path(), path);
}

}  // namespace halfturn
