#include "pipeline/io/hdf5/hdf5_output.h"

#include <hdf5.h>

#include <array>

#include "pipeline/core/error.h"
#include "pipeline/io/volume_formats.h"

namespace halfturn::hdf5 {
namespace {

namespace fs = std::filesystem;

/// Whether the file holds a volume or a series of them.
template <bool OnlyOurs>
bool is_output(fs::path const& path) {
  Lock const lock;
  Handle const file = try_open_file(path);
  Handle const data = try_open_dataset(file.id(), "/exchange/data");
  if (!data) return false;
  auto const axes = text_attribute(data.id(), "axes");
  bool const ours = H5Aexists(data.id(), "halfturn_format") > 0;
  bool const series = ours && axes == kSeriesAxes;
  if (series && H5Aexists(data.id(), "source") <= 0) refuse_live_series(path);
  return series || (axes == kVolumeAxes && (ours || !OnlyOurs));
}

Handle create_class(Id parent, std::string const& name, std::string const& nexus_class) {
  Handle group = create_group(parent, name);
  write_attribute(group.id(), "NX_class", nexus_class);
  return group;
}

/// Where the voxels lie along one edge: in micrometres where their size is known.
void write_axis(Id group, char const* name, int count, std::optional<double> size_um,
                std::string const& action) {
  std::vector<double> places(count);
  for (int i = 0; i < count; ++i) places[i] = i * size_um.value_or(1);
  Handle const axis =
      write_dataset(group, name, H5T_NATIVE_DOUBLE, {places.size()}, places.data(), action);
  if (size_um) write_attribute(axis.id(), "units", "um");
}

/// NeXus's kind of link: a second name, and the first as `target`.
void link_into(Id group, char const* name, Id file, std::string const& action) {
  std::string const target = fmt::format("/exchange/{}", name);
  check(H5Lcreate_hard(file, target.c_str(), group, name, H5P_DEFAULT, H5P_DEFAULT), action);
  write_attribute(try_open_dataset(group, name).id(), "target", target);
}

}  // namespace

void require_replaceable_output(fs::path const& path, IfExists if_exists) {
  require_replaceable(path, if_exists,
                      if_exists == IfExists::kReplaceAny ? is_output<false> : is_output<true>);
}

Handle create_voxels(Id file, VolumeDescription const& description, Id space, Id creation,
                     std::string const& action) {
  write_scalar(file, "implements", "exchange");
  create_group(file, "exchange");
  check(H5Pset_alloc_time(creation, H5D_ALLOC_TIME_EARLY), action);
  check(H5Pset_fill_time(creation, H5D_FILL_TIME_NEVER), action);
  Handle data(H5Dcreate2(file, "exchange/data", datatype(description.dtype).id(), space,
                         H5P_DEFAULT, creation, H5P_DEFAULT),
              action);
  bool const series = H5Sget_simple_extent_ndims(space) == 4;
  for (auto const& [name, value] :
       all_attributes(description, series ? kSeriesAxes : kVolumeAxes)) {
    write_attribute(data.id(), name, value);
  }
  if (description.voxel_size_um) {  // Fiji's HDF5 plugin and ilastik take their scale from this.
    std::vector const sizes_um(3, static_cast<float>(*description.voxel_size_um));
    write_attribute(data.id(), "element_size_um", H5T_NATIVE_FLOAT, {sizes_um.size()},
                    sizes_um.data(), "write the attribute element_size_um");
  }
  return data;
}

void add_nexus(Id file, VolumeDescription const& description, bool series,
               std::string const& action) {
  write_attribute(file, "NX_class", "NXroot");
  write_attribute(file, "default", "entry");
  Handle const entry = create_class(file, "entry", "NXentry");
  write_attribute(entry.id(), "default", "data");
  write_scalar(entry.id(), "program_name", "halfturn");

  Handle const plot = create_class(entry.id(), "data", "NXdata");
  write_attribute(plot.id(), "signal", "data");
  link_into(plot.id(), "data", file, action);
  std::vector<char const*> axes;
  if (series) link_into(plot.id(), axes.emplace_back("half_turn"), file, action);
  auto const [slices, rows, columns] = description.shape;
  for (auto const& [name, count] : {std::pair{"z", slices}, {"y", rows}, {"x", columns}}) {
    write_axis(plot.id(), axes.emplace_back(name), count, description.voxel_size_um, action);
  }
  write_attribute(plot.id(), "axes", text_type().id(), {axes.size()},
                  static_cast<void const*>(axes.data()), action);
  for (std::int64_t i = 0; i < std::ssize(axes); ++i) {
    write_attribute(plot.id(), fmt::format("{}_indices", axes[i]), i);
  }
}

}  // namespace halfturn::hdf5
