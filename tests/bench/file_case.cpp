// `halfturn recon` as a whole process. Its files go to HALFTURN_BENCH_DIR (default: /dev/shm).

#include <hdf5.h>
#include <tbb/parallel_for.h>
#include <tiffio.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "pipeline/core/half.h"
#include "pipeline/geometry/beam.h"
#include "pipeline/io/file_region.h"
#include "pipeline/io/hdf5/hdf5.h"
#include "pipeline/sim/camera.h"
#include "pipeline/sim/phantom.h"
#include "tests/bench/bench.h"
#include "tests/bench/file_rig.h"

namespace halfturn::bench {
namespace {

namespace fs = std::filesystem;
using hdf5::check;
using hdf5::Handle;

constexpr int kReferences = 10;
/// Each simulated row is stored this many times, which makes the input quickly.
constexpr int kRowRepeats = 32;

struct FileCase {
  int columns = 0;
  int rows = 0;
  int views = 0;
  /// A frame to a chunk, and a float32 HDF5 file. Otherwise contiguous frames, and float16 TIFFs.
  bool chunks_to_hdf5 = false;
};

class StoredScan {
 public:
  explicit StoredScan(FileCase const& shape)
      : shape_(shape),
        detector_{shape.rows / kRowRepeats, shape.columns, 0.001},
        phantom_(still_phantom(detector_)),
        camera_(detector_.rows, shape.columns, {.vignetting = 0.2}, 1) {}

  void save(fs::path const& path) const {
    auto const [darks, flats, projections] = create_file(path);
    File const file = File::open_to_write(path);
    FileRegion const region(file, 0, file.size());
    fill(region, darks, [&](int i, std::byte* to) { camera_.dark(i, to); });
    fill(region, flats, [&](int i, std::byte* to) { camera_.flat(1, i, to); });
    fill(region, projections, [&](int i, std::byte* to) {
      std::vector<float> integrals(static_cast<std::size_t>(detector_.rows) * shape_.columns);
      phantom_.project({detector_, angle_deg(i)}, integrals);
      camera_.projection(integrals, 1, i, to);
    });
  }

  /// Per millimetre.
  std::vector<float> true_slice(int slice) const {
    Beam const beam{{slice / kRowRepeats, 0, 1, shape_.columns}, detector_.axis()};
    return phantom_.voxels(detector_, beam.volume_grid(shape_.columns), 0, 2);
  }

 private:
  using Places = std::vector<haddr_t>;  ///< Where each frame of a stack belongs in the file.

  double angle_deg(int view) const { return view * 180.0 / shape_.views; }
  std::size_t row_bytes() const { return sizeof(std::uint16_t) * shape_.columns; }

  Places create_stack(hid_t group, char const* name, hsize_t frames,
                      std::string const& action) const {
    std::array<hsize_t, 3> const chunk{1, static_cast<hsize_t>(shape_.rows),
                                       static_cast<hsize_t>(shape_.columns)};
    Handle const creation(H5Pcreate(H5P_DATASET_CREATE), action);
    check(H5Pset_alloc_time(creation.id(), H5D_ALLOC_TIME_EARLY), action);
    check(H5Pset_fill_time(creation.id(), H5D_FILL_TIME_NEVER), action);
    if (shape_.chunks_to_hdf5) check(H5Pset_chunk(creation.id(), 3, chunk.data()), action);
    Handle const stack(H5Dcreate2(group, name, H5T_NATIVE_UINT16,
                                  hdf5::dataspace({frames, chunk[1], chunk[2]}).id(), H5P_DEFAULT,
                                  creation.id(), H5P_DEFAULT),
                       action);
    Places places(frames);
    for (hsize_t frame = 0; frame < frames; ++frame) {
      if (!shape_.chunks_to_hdf5) {
        places[frame] = H5Dget_offset(stack.id()) + frame * shape_.rows * row_bytes();
        continue;
      }
      std::array<hsize_t, 3> const first{frame, 0, 0};
      unsigned filters = 0;
      hsize_t bytes = 0;
      check(H5Dget_chunk_info_by_coord(stack.id(), first.data(), &filters, &places[frame], &bytes),
            action);
    }
    return places;
  }

  /// For the darks, flats and projections.
  std::array<Places, 3> create_file(fs::path const& path) const {
    hdf5::Lock const lock;
    std::string const action = "write " + path.string();
    Handle const file(H5Fcreate(path.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT), action);
    Handle const group = hdf5::create_group(file.id(), "exchange");
    std::vector<double> angles(shape_.views);
    for (int view = 0; view < shape_.views; ++view) angles[view] = angle_deg(view);
    Handle const theta =
        hdf5::create_growing(group.id(), "theta", H5T_NATIVE_DOUBLE, {hdf5::kListChunk}, action);
    hdf5::extend_list(theta.id(), H5T_NATIVE_DOUBLE, angles.size(), angles.data(), action);
    hdf5::write_attribute(theta.id(), "units", "degrees");
    return {create_stack(group.id(), "data_dark", kReferences, action),
            create_stack(group.id(), "data_white", kReferences, action),
            create_stack(group.id(), "data", shape_.views, action)};
  }

  void fill(FileRegion const& region, Places const& places,
            std::function<void(int, std::byte*)> const& expose) const {
    tbb::parallel_for(0, static_cast<int>(places.size()), [&](int frame) {
      std::vector<std::byte> pixels(row_bytes() * shape_.rows);
      expose(frame, pixels.data());
      for (int row = shape_.rows - 1; row > 0; --row) {
        std::memcpy(&pixels[row * row_bytes()], &pixels[row / kRowRepeats * row_bytes()],
                    row_bytes());
      }
      region.write(places[frame], pixels.size(), pixels.data());
    });
  }

  FileCase shape_;
  DetectorGeometry detector_;
  Phantom phantom_;
  Camera camera_;
};

std::vector<float> read_tiff_slice(fs::path const& folder, int slice, std::size_t count) {
  fs::path const path = folder / fmt::format("recon_{:05}.tiff", slice);
  std::unique_ptr<TIFF, decltype(&TIFFClose)> const tiff(TIFFOpen(path.c_str(), "rc"), &TIFFClose);
  std::vector<Half> halves(count);
  auto const bytes = static_cast<tmsize_t>(count * sizeof(Half));
  if (!tiff || TIFFReadEncodedStrip(tiff.get(), 0, halves.data(), bytes) != bytes) {
    fail(ErrorCode::kIo, "cannot read {}", path.string());
  }
  std::vector<float> voxels(count);
  std::ranges::transform(halves, voxels.begin(), [](Half half) { return to_float(half); });
  return voxels;
}

std::vector<float> read_hdf5_slice(fs::path const& path, hsize_t slice, hsize_t edge) {
  std::string const action = "read " + path.string();
  hdf5::Lock const lock;
  Handle const file = hdf5::open_file(path);
  Handle const data = hdf5::try_open_dataset(file.id(), "/exchange/data");
  Handle const space(H5Dget_space(data.id()), action);
  std::array<hsize_t, 3> const first{slice, 0, 0};
  std::array<hsize_t, 3> const count{1, edge, edge};
  check(
      H5Sselect_hyperslab(space.id(), H5S_SELECT_SET, first.data(), nullptr, count.data(), nullptr),
      action);
  std::vector<float> voxels(edge * edge);
  check(H5Dread(data.id(), H5T_NATIVE_FLOAT, hdf5::dataspace({1, edge, edge}).id(), space.id(),
                H5P_DEFAULT, voxels.data()),
        action);
  return voxels;
}

void check_slice(int slice, std::vector<float> const& voxels, std::vector<float> const& truth,
                 double tolerance) {
  double squared_error = 0;
  double squared_norm = 0;
  for (std::size_t i = 0; i < truth.size(); ++i) {
    squared_error += std::pow(voxels[i] - truth[i], 2);
    squared_norm += std::pow(truth[i], 2);
  }
  double const error = std::sqrt(squared_error / squared_norm);
  if (std::isnan(error) || error > tolerance) {
    fail(ErrorCode::kIo, "slice {} is off the phantom by {:.4f}, over {:.4f}", slice, error,
         tolerance);
  }
}

void time_recon(Run& run, std::string const& name, FileCase shape) {
  if (run.small()) shape = {192, 192, 192, shape.chunks_to_hdf5};
  int const columns = shape.columns;
  DType const dtype = shape.chunks_to_hdf5 ? DType::kFloat32 : DType::kFloat16;
  auto const folder = make_bench_folder(1.01 * shape.rows * columns *
                                        (2.0 * shape.views + 1.0 * size_of(dtype) * columns));
  fs::path const input = folder->path() / "scan.h5";
  fs::path const output = folder->path() / (shape.chunks_to_hdf5 ? "volume.h5" : "slices");
  StoredScan const scan(shape);
  scan.save(input);

  std::vector<std::vector<float>> truths(shape.rows);  // Only a few slices have one.
  tbb::parallel_for(0, shape.rows, [&](int slice) {
    if (slice % 147 == 0 || slice == shape.rows - 1) truths[slice] = scan.true_slice(slice);
  });

  std::vector<double> seconds;
  for (int repeat = 0; repeat < 3; ++repeat) {
    seconds.push_back(seconds_to_run({"recon", input, "--output", output, "--dtype",
                                      std::string(name_of(dtype)), "--pixel-size", "1",
                                      "--rotation-axis", fmt::format("{}", (columns - 1) / 2.0),
                                      "--backend", run.backend()->info().name, "--verbose"}));
    tbb::parallel_for(0, shape.rows, [&](int slice) {
      // The error lies along edges, so its share falls with the root of the size.
      if (auto const& truth = truths[slice]; !truth.empty()) {
        check_slice(slice,
                    shape.chunks_to_hdf5 ? read_hdf5_slice(output, slice, columns)
                                         : read_tiff_slice(output, slice, truth.size()),
                    truth, 1.4 / std::sqrt(std::min(columns, shape.views)));
      }
      fs::path const path = output / fmt::format("recon_{:05}.tiff", slice);
      if (shape.chunks_to_hdf5 || fs::remove(path)) return;
      fail(ErrorCode::kIo, "{} is missing", path.string());
    });
    fs::remove(output);
  }
  run.report(name, percentile(seconds, 0.5));
}

Case file_case(std::string const& name, FileCase shape) {
  return {name, [=](Run& run) { time_recon(run, name, shape); }};
}

Case const k2048 = file_case("file_2048_s", {2048, 2048, 2048});
Case const k2448 = file_case("file_2448_hdf5_s", {2448, 1024, 1501, /*chunks_to_hdf5=*/true});
Case const k4096 = file_case("file_4096_s", {4096, 1024, 4096});

}  // namespace
}  // namespace halfturn::bench
