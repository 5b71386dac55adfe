#include "gpu/cuda_queue.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <limits>
#include <thread>

#include "gpu/kernels/launch.h"
#include "gpu/runtime/table_sender.h"
#include "pipeline/compute/kernels/pixel_steps.h"
#include "pipeline/compute/kernels/storage_type.h"
#include "pipeline/compute/line_transforms.h"
#include "pipeline/compute/lowering.h"
#include "pipeline/compute/projection.h"
#include "pipeline/compute/ray_bundles.h"
#include "pipeline/core/error.h"

namespace halfturn::gpu {
namespace {

/// Sleeping and waking cost as much as a slice does, so urgent work is polled for this long first.
constexpr std::chrono::microseconds kUrgentPolling{2000};

/// Tensor cores round their sums towards zero, which costs about 2.5e-8 of the result for each
/// view.
constexpr int kMaxTensorViews = 8192;

class EventFence final : public Fence::State {
 public:
  EventFence(std::shared_ptr<EventPool> pool, cudaStream_t stream,
             std::chrono::microseconds polling)
      : pool_(std::move(pool)), event_(pool_->take()), polling_(polling) {
    check(cudaEventRecord(event_.get(), stream), "placing a fence");
  }

  ~EventFence() override { pool_->give_back(std::move(event_)); }

  bool reached() override {
    if (reached_) return true;
    cudaError_t const status = cudaEventQuery(event_.get());
    if (status == cudaErrorNotReady) return false;
    check(status, "running queued work");
    reached_ = true;
    return true;
  }

  void wait() override {
    auto const end = std::chrono::steady_clock::now() + polling_;
    while (!reached()) {
      if (std::chrono::steady_clock::now() < end) {
        std::this_thread::yield();
      } else {
        check(cudaEventSynchronize(event_.get()), "running queued work");
      }
    }
  }

  cudaEvent_t event() const { return event_.get(); }

 private:
  std::shared_ptr<EventPool> pool_;
  Event event_;
  std::chrono::microseconds polling_;
  std::atomic<bool> reached_ = false;
};

Stream make_stream_for(Card const& card, Priority priority) {
  card.select();
  int least = 0;
  int greatest = 0;
  check(cudaDeviceGetStreamPriorityRange(&least, &greatest), "reading stream priorities");
  return make_stream(priority == Priority::kUrgent ? greatest : least);
}

class CudaQueue final : public Queue {
 public:
  CudaQueue(std::shared_ptr<Device> device, Priority priority)
      : device_(std::move(device)),
        stream_(make_stream_for(device_->card, priority)),
        polling_(priority == Priority::kUrgent ? kUrgentPolling : std::chrono::microseconds{}) {}

  ~CudaQueue() override { cudaStreamSynchronize(stream_.get()); }

  void copy(void* to, void const* from, std::size_t bytes) override {
    if (bytes > 0) check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()), "copying");
  }

  void fill_zero(void* device, std::size_t bytes) override {
    if (bytes > 0) check(cudaMemsetAsync(device, 0, bytes, stream()), "clearing memory");
  }

  void launch(std::type_index kind, Extent3 extent, void const* kernel, std::size_t) override {
    if (kind == typeid(MapCompiled)) {
      auto const& step = *static_cast<MapCompiled const*>(kernel);
      CompiledSteps::launch(stream(), step.compiled, step.planes);
      return;
    }
    if (is_line_step(kind)) {
      LinePasses const passes{
          device_->card.pass_bytes(),
          [&](std::size_t bytes) {
            return reinterpret_cast<Complex*>(reserve_table(repacked_, bytes));
          },
          [&](FftShape const& shape, Complex* data, FftDirection way) { fft(shape, data, way); }};
      launch_line_step(stream(), kind, extent, kernel, device_->card.block_shared_bytes, passes);
    } else {
      launch_map(stream(), kind, extent, kernel, device_->blocks);
    }
    check(cudaGetLastError(), "launching a kernel");
  }

  void fft(FftShape const& shape, Complex* data, FftDirection direction) override {
    cudaStream_t on = stream();
    device_->fft_plans.with_plan(shape, [&](FftPlan const& plan) {
      plan.run(on, reserve_work_area(plan.work_bytes()), data, direction);
    });
  }

  void filter(RowFiltering const& work) override {
    int const length = work.rows.length;
    if (!suits_row_filter(length, device_->card.block_shared_bytes)) {
      filter_by_ffts(*this, work);
      return;
    }
    if (length != twiddle_length_) {
      twiddle_length_ = 0;
      reserve_table(twiddles_, twiddle_bytes(length));
      launch_twiddles(stream(), length, twiddles_.as<Complex>());
      twiddle_length_ = length;
    }
    launch_row_filter(stream(), work, twiddles_.as<Complex>());
    check(cudaGetLastError(), "launching the filter");
  }

  void backproject(Backprojection const& work) override {
    if (is_level(work)) {
      lower(work, rays_, [&](Form form, Target const& target, std::span<Ray const> rays) {
        if (form == Form::kStack && suits_tensor_cores(target, rays)) {
          launch_on_tensor_cores(target, rays);
        } else {
          launch_form(form, ray_launch(target, rays), rays);
        }
      });
    } else {
      lower_general(work, general_rays_,
                    [&](Target const& target, auto rays) { backproject_general(target, rays); });
    }
    check(cudaGetLastError(), "launching backprojection");
  }

  void project(Projection const& work) override {
    auto const stack = [&](Target const& target, std::span<Ray const> rays, ViewSums const& views) {
      RayLaunch const launch = ray_launch(target, rays);
      if (device_->card.tensor_cores != TensorCores::kNone &&
          suits_tensor_projection(target, rays)) {
        launch_tensor_projection(launch, views,
                                 reserve_table(repacked_, tensor_projection_bytes(target.shape)));
      } else {
        map({launch.count, target.layout.groups(), target.layout.columns},
            ProjectStack{target, launch.rays, views});
      }
    };
    auto const general = [&](Target const& target, std::span<GeneralRay const> rays,
                             ViewSums const& views) {
      SplatVoxels const kernel{target, upload(rays), static_cast<int>(rays.size()), views};
      map(kernel.extent(), kernel);
    };
    lower(work, *this, {stack, general});
    check(cudaGetLastError(), "launching projection");
  }

  void spread(Spreading const& work) override {
    if (work.angles_rad.size() * work.groups * work.length > std::numeric_limits<unsigned>::max()) {
      fail(ErrorCode::kResourceExhausted,
           "{} views of {} columns are too many for fourierrec: use linerec",
           work.angles_rad.size(), work.length);
    }
    PolarTables const tables(work);
    std::span const lines(tables.lines);
    std::span const first_line(tables.first_line);
    auto* lines_at = reinterpret_cast<PolarLine*>(
        reserve_table(tables_, lines.size_bytes() + first_line.size_bytes()));
    auto* first_line_at = reinterpret_cast<int*>(lines_at + lines.size());
    send(lines_at, lines);
    send(first_line_at, first_line);
    launch_spread(stream(), work, tables.bind(lines_at, first_line_at),
                  device_->card.tensor_cores != TensorCores::kNone);
    check(cudaGetLastError(), "launching spreading");
  }

  Fence fence() override {
    return Fence(std::make_shared<EventFence>(device_->events, stream(), polling_));
  }

  void wait(Fence const& fence) override {
    if (auto const* state = dynamic_cast<EventFence const*>(fence.state().get())) {
      check(cudaStreamWaitEvent(stream(), state->event()), "joining two queues");
    } else {
      fence.wait();
    }
  }

  void follow(std::uintptr_t theirs) override {
    join(as_stream(theirs), stream());
    cudaStreamCaptureStatus capture = cudaStreamCaptureStatusNone;
    check(cudaStreamIsCapturing(stream(), &capture), "joining the caller's stream");
    sender_.keep_for_graph(capture != cudaStreamCaptureStatusNone);
  }

  void lead(std::uintptr_t theirs) override { join(stream(), as_stream(theirs)); }

  bool in_graph() const override { return sender_.has_kept(); }

 private:
  static cudaStream_t as_stream(std::uintptr_t handle) {
    return reinterpret_cast<cudaStream_t>(handle);  // NOLINT(performance-no-int-to-ptr)
  }

  static void join(cudaStream_t earlier, cudaStream_t later) {
    Event const event = make_event();
    check(cudaEventRecord(event.get(), earlier), "joining the caller's stream");
    check(cudaStreamWaitEvent(later, event.get()), "joining the caller's stream");
  }

  cudaStream_t stream() const {
    device_->card.select();
    return stream_.get();
  }

  // These grow the queue's own buffers, which only the operation that follows may rely on.

  std::byte* reserve_table(Buffer& buffer, std::size_t bytes) {
    // A window that is filling asks for a little more each time.
    if (outgrown(buffer, bytes)) {
      buffer = device_->allocator->table(bytes + std::min<std::size_t>(bytes, 4 << 20));
    }
    return buffer.data();
  }

  /// Takes from the budget just what memory plans allow for.
  std::byte* reserve_work_area(std::size_t bytes) {
    if (outgrown(work_area_, bytes)) work_area_ = device_->allocator->device(bytes);
    return work_area_.data();
  }

  /// Releases a buffer that is too small.
  bool outgrown(Buffer& buffer, std::size_t bytes) {
    if (bytes <= buffer.bytes()) return false;
    if (in_graph()) {
      outgrown_.push_back(std::move(buffer));
    } else if (buffer.bytes() > 0) {
      finish();
    }
    buffer = {};
    return true;
  }

  template <class T>
  void send(T* device, std::span<T const> host) {
    sender_.send(stream(), reinterpret_cast<std::byte*>(device), std::as_bytes(host));
  }

  template <class T>
  T const* upload(std::span<T const> host) {
    auto* table = reinterpret_cast<T*>(reserve_table(tables_, host.size_bytes()));
    send(table, host);
    return table;
  }

  RayLaunch ray_launch(Target const& target, std::span<Ray const> rays) {
    return {stream(), target, upload(rays), static_cast<int>(rays.size()),
            std::ranges::any_of(rays, [](Ray const& ray) { return ray.weight < 0; })};
  }

  void backproject_general(Target const& target, std::span<GeneralRay const> rays) {
    GeneralLaunch const launch{stream(), target, upload(rays), static_cast<int>(rays.size()),
                               is_upright(rays)};
    if (!target.nearest) {
      bool const done = device_->card.tensor_cores == TensorCores::kWarpgroup &&
                        launch.count <= kMaxTensorViews && try_hopper_cone(launch, rays);
      if (!done) launch_general(launch);
      return;
    }
    with_storage_type(target.layout.precision, [&]<class T>(T) {
      SumGeneralRays<T> const kernel{target, launch.rays, launch.count};
      map(kernel.extent(), kernel);
    });
  }

  void launch_form(Form form, RayLaunch const& launch, std::span<Ray const> rays) {
    if (form == Form::kLevel) {
      launch_level(launch, reserve_table(repacked_, level_scratch_bytes(launch)));
    } else if (form == Form::kTilted) {
      launch_tilted(launch, widest_span(rays, kTiltedEdge, kTiltedEdge));
    } else {
      launch_stack(launch, widest_span(rays, 1, 2), device_->blocks);
    }
  }

  void launch_on_tensor_cores(Target const& target, std::span<Ray const> rays) {
    std::vector<Ray> bundles;
    if (device_->card.tensor_cores == TensorCores::kWarpgroup) bundles = in_bundles(rays);
    // Bundles that are mostly filling are slower than single views.
    bool const bundled = !bundles.empty() && bundles.size() <= 3 * rays.size();
    void const* const lowest = std::ranges::min(rays, std::less{}, &Ray::pixels).pixels;
    RayLaunch part = ray_launch(target, bundled ? bundles : rays);
    for (int left = part.count; left > 0; left -= part.count) {
      part.count = std::min(left, kMaxTensorViews);
      bundled ? launch_hopper_stack(part, lowest) : launch_tensor_stack(part);
      part.rays += part.count;
      part.target.accumulate = true;
    }
  }

  /// Tensor cores round footprints, so both directions must agree on whether to use them.
  static bool suits_weighing(Target const& target, Ray const& ray) {
    return !target.footprints || std::abs(ray.weight - 1) < 1e-6;
  }

  bool suits_tensor_cores(Target const& target, std::span<Ray const> rays) const {
    return device_->card.tensor_cores != TensorCores::kNone && !rays.empty() &&
           target.layout.precision == DType::kFloat16 && !target.nearest &&
           target.shape.rows >= 4 && std::ranges::all_of(rays, [&](Ray const& ray) {
             auto const [origin, per_row, per_column] = ray.column;
             return per_row * per_row + per_column * per_column < 1 + 1e-6 &&
                    suits_weighing(target, ray);
           });
  }

  static bool suits_tensor_projection(Target const& target, std::span<Ray const> rays) {
    return target.half_output && std::ranges::all_of(rays, [&](Ray const& ray) {
             return suits_weighing(target, ray) &&
                    std::max(std::abs(ray.column.per_row), std::abs(ray.column.per_column)) > 0.7;
           });
  }

  std::shared_ptr<Device> device_;
  Stream stream_;
  std::chrono::microseconds polling_;
  TableSender sender_;
  Buffer tables_;
  Buffer repacked_;  ///< Input that a kernel wants in an order of its own.
  Buffer work_area_;
  Buffer twiddles_;
  std::vector<Buffer> outgrown_;  ///< Which a graph may still name.
  int twiddle_length_ = 0;
  std::vector<Ray> rays_;
  std::vector<GeneralRay> general_rays_;
};

}  // namespace

std::unique_ptr<Queue> make_cuda_queue(std::shared_ptr<Device> device, Priority priority) {
  return std::make_unique<CudaQueue>(std::move(device), priority);
}

}  // namespace halfturn::gpu
