#include <hdf5.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <span>

#include "pipeline/io/hdf5/hdf5.h"
#include "pipeline/io/series_reader.h"
#include "pipeline/io/volume_formats.h"

namespace halfturn {

StoredSeries open_hdf5_series(std::filesystem::path const& path) {
  using hdf5::Handle;
  hdf5::Lock const lock;
  std::string const action = "read " + path.string();
  Handle const file = hdf5::open_file(path);
  auto const data = std::make_shared<Handle>(hdf5::try_open_dataset(file.id(), "/exchange/data"));
  Handle const numbers = hdf5::try_open_dataset(file.id(), "/exchange/half_turn");
  if (!*data || !numbers || hdf5::text_attribute(data->id(), "axes") != kSeriesAxes) {
    refuse_as_series(path);
  }
  std::vector<std::uint64_t> const shape = hdf5::shape_of(data->id());
  Handle const type(H5Dget_type(data->id()), action);
  constexpr std::array kTypes{DType::kFloat32, DType::kFloat16, DType::kUint16, DType::kUint8};
  auto const* const dtype = std::ranges::find_if(kTypes, [&](DType candidate) {
    return H5Tequal(type.id(), hdf5::datatype(candidate).id()) > 0;
  });
  if (shape.size() != 4 || dtype == kTypes.end() ||
      std::ranges::max(std::span(shape).last(3)) >> 16) {
    refuse_as_series(path);
  }

  StoredSeries series{
      .shape = {static_cast<int>(shape[1]), static_cast<int>(shape[2]), static_cast<int>(shape[3])},
      .dtype = *dtype};
  for (double const number : hdf5::read_numbers(numbers.id())) {
    if (series.half_turns.size() < shape[0]) series.half_turns.push_back(std::llround(number));
  }
  for (auto const& [name, value] :
       {std::pair("scale", &series.scale), {"offset", &series.offset}}) {
    Handle const attribute = hdf5::try_open_attribute(data->id(), name);
    for (double const number : hdf5::read_numbers(attribute.id())) *value = number;
  }
  series.read = [data, shape, action, stored = *dtype](std::size_t index, std::byte* voxels) {
    hdf5::Lock const held;
    hdf5::Hyperslab const volume{{index, 0, 0, 0}, {1, shape[1], shape[2], shape[3]}};
    hdf5::read_block(data->id(), hdf5::datatype(stored).id(), volume, voxels, action);
  };
  return series;
}

}  // namespace halfturn
