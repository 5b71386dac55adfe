#include "pipeline/batch/sweep_writer.h"

#include "pipeline/core/error.h"

namespace halfturn {

std::unique_ptr<VolumeWriter> make_sweep_writer(std::filesystem::path const& folder,
                                                VolumeDescription const& slice, int row,
                                                std::vector<double> axes, bool lamino,
                                                double name_offset) {
  for (char const* ending : {".h5", ".hdf5", ".hdf", ".nx", ".nxs", ".tif", ".tiff", ".zarr"}) {
    if (folder.extension() != ending) continue;
    fail(ErrorCode::kInvalidArgument,
         "reconstruction-type try writes a TIFF for each axis: the output must be a folder, not {}",
         folder.string());
  }
  // Each file is whole, and has its name, once it is written.
  return std::make_unique<SliceSink>(
      [=, axes = std::move(axes)](int first_slice, int slices, void const* voxels) {
        VolumeDescription tried = slice;
        std::size_t const bytes = slice.shape.count() * size_of(slice.dtype);
        for (int i = 0; i < slices; ++i) {
          double const trial = axes.at(first_slice + i);
          if (!lamino) tried.rotation_axis = trial;
          for (auto& [name, value] : tried.attributes) {
            if (lamino && name == "lamino_angle") value = trial;
          }
          double const named = trial + (lamino ? 0 : name_offset);
          write_tiff(folder / fmt::format("recon_slice{:04}_center{:.2f}.tiff", row, named), tried,
                     static_cast<std::byte const*>(voxels) + i * bytes);
        }
      });
}

}  // namespace halfturn
