#include "pipeline/live/shard_layout.h"

#include <algorithm>
#include <cmath>

#include "pipeline/cluster/link/crew.h"
#include "pipeline/core/error.h"
#include "pipeline/core/host_memory.h"
#include "pipeline/live/band_feed.h"
#include "pipeline/live/ingest/references.h"
#include "pipeline/live/results/stripe_stage.h"
#include "pipeline/settings/resolve_geometry.h"

namespace halfturn {
namespace {

constexpr std::size_t kMiB = std::size_t{1} << 20;

/// The binned rows that begin in these.
RowRange binned_rows(RowRange own, Sampling const& whole) {
  auto const binned = [&](int row) {
    return std::min(whole.rows, ceil_div(std::max(0, row - whole.first_row), whole.factor));
  };
  return {binned(own.first), binned(own.end)};
}

/// Gives a band that has the whole detector's filter the job of making these binned rows.
void assign(Band& band, RowRange rows, FrameFormat const& format) {
  Sampling const& part = band.filter.sampling =
      band.filter.sampling.band(rows.first, count_of(rows));
  RowRange const own = band.rows.own;
  RowRange& read = band.rows.read = own;
  if (band.has_views()) {
    int const halo = band.filter.halo_rows();
    read = overlap({part.first_row - halo, part.first_row + part.rows * part.factor + halo},
                   {0, format.rows});
    // A shard that lacks none of them reads its frames in place.
    if (count_of(overlap(read, own)) == count_of(read)) read = own;
  }
  band.filter.raw_first_row = read.first;
  band.filter.raw = {count_of(read), format.columns, format.dtype};
}

Band make_band(std::shared_ptr<Backend> backend, RowRange own, FrameFormat const& format,
               std::optional<ResolvedSettings> const& resolved) {
  Band band{std::move(backend), {own, own}, resolved ? resolved->filter : FilterSpec{}};
  assign(band, binned_rows(own, band.filter.sampling), format);
  return band;
}

/// Those of all ranks, as if each had this one's backend.
std::vector<Band> all_bands(EngineOptions const& options, ShardLayout const& layout) {
  int const rows = layout.format.rows;
  int const shards = options.crew ? options.crew->ranks()->count()
                                  : std::min(static_cast<int>(options.backends.size()), rows);
  // Borders on whole groups of rows waste none, where bands are tall enough for that to matter.
  int const unit = !options.crew && rows / shards >= 128 ? 32 : 1;
  std::vector<Band> bands;
  for (int shard = 0; shard < shards; ++shard) {
    auto const [first, end] = rows_of_rank(shard, shards, rows);
    RowRange const own{first / unit * unit, end == rows ? end : end / unit * unit};
    bands.push_back(
        make_band(options.backends[options.crew ? 0 : shard], own, layout.format, layout.resolved));
    if (!options.crew) bands.back().host_offset = own.first * layout.format.row_bytes();
  }
  return bands;
}

/// Stripe removal copies the window for the next result, while the last one's is still held.
std::size_t copies_of(Band const& band) { return band.filter.needs_sinograms() ? 3 : 1; }

void plan_needs(EngineOptions const& options, std::span<Band const> all,
                cluster::Meeting const& ranks, ShardLayout& layout) {
  auto const least = [&](std::size_t value) { return ranks.combine(value, std::ranges::min); };
  bool const discrete = options.backends.front()->info().discrete_memory;
  MemoryNeeds& needs = layout.needs = {
      .device_budget = std::numeric_limits<std::size_t>::max(),
      .host_budget = least(discrete ? host_budget(options) : 0),
      .host_frame = layout.format.bytes(),
      .spans = layout.revision->settings.window_mode == WindowMode::kDiscrete ? 2 : 1};
  for (Band const& band : all) {
    needs.raw_slot =
        std::max(needs.raw_slot, round_up<std::size_t>(band.own_format().bytes(), 256));
    if (!band.has_views()) continue;
    needs.view_slot = std::max(needs.view_slot, copies_of(band) * band.filter.layout().bytes());
  }
  for (Band const& band : layout.bands) {
    auto const sharing = std::ranges::count(layout.bands, band.backend, &Band::backend);
    needs.device_budget = std::min(needs.device_budget, band.backend->memory().budget / sharing);
  }
  needs.device_budget = least(needs.device_budget);

  std::size_t const batch_bytes =
      std::min(discrete ? 32 * kMiB : 8 * kMiB, needs.device_budget / 256);
  layout.batch_frames =
      static_cast<int>(std::clamp<std::size_t>(batch_bytes / needs.raw_slot, 1, 64));
  needs.spare = 5 * static_cast<std::size_t>(layout.batch_frames);

  for (Band const& band : layout.bands) {
    std::size_t fixed = References::device_bytes(band.own_format()) +
                        BandFeed::device_bytes(band, layout.batch_frames);
    if (band.has_views()) {
      fixed += copies_of(band) * Scratch::bytes_of<Chain>(*band.backend, band.filter);
    }
    needs.fixed = std::max(needs.fixed, fixed);
  }
  needs.fixed = ranks.combine(needs.fixed, std::ranges::max);
  if (discrete) return;
  needs.fixed +=
      least(staging_limit(staging_bytes(options), needs.host_frame)) / layout.bands.size();
}

}  // namespace

RowRange rows_of_rank(int rank, int ranks, int rows) {
  return {rows * rank / ranks, rows * (rank + 1) / ranks};
}

std::vector<SlotPool::Part> view_slot_parts(std::vector<Band> const& bands) {
  std::vector<SlotPool::Part> parts;
  parts.reserve(bands.size());
  for (Band const& band : bands) {
    parts.push_back({band.backend, band.has_views() ? band.filter.layout().bytes() : 0});
  }
  return parts;
}

MemoryPlan ShardLayout::plan(std::size_t views) const {
  MemoryNeeds full = needs;
  full.views = views;
  return plan_memory(full);
}

std::size_t ShardLayout::span_views(double views_per_degree) const {
  WindowSpec const spec = window_spec(revision->settings);
  if (spec.span_views) return *spec.span_views;
  if (views_per_degree == 0 && spec.angle_step_deg) {
    views_per_degree = 1 / std::abs(*spec.angle_step_deg);
  }
  return static_cast<std::size_t>(std::min(1e9, std::round(views_per_degree * spec.span_deg)));
}

std::shared_ptr<ShardLayout const> make_layout(EngineOptions const& options,
                                               std::shared_ptr<Revision const> revision,
                                               FrameFormat const& format,
                                               cluster::Meeting const* ranks) {
  BackendInfo const& info = options.backends.front()->info();
  auto layout = std::make_shared<ShardLayout>(ShardLayout{std::move(revision), format});
  try {
    layout->resolved = resolve(layout->revision->settings, format, info.default_precision);
  } catch (Error const& error) {
    layout->misfit = error.what();
  }

  std::vector<Band> const all = all_bands(options, *layout);
  for (Band const& band : all) layout->shards.push_back(band.rows);
  layout->bands = options.crew ? std::vector{all[options.crew->ranks()->rank()]} : all;
  if (layout->resolved && layout->resolved->filter.needs_sinograms()) {
    std::vector<Band> parts;
    std::ranges::copy_if(layout->bands, std::back_inserter(parts), &Band::has_views);
    layout->stripes = std::make_shared<StripeStage>(parts);
  }

  plan_needs(options, all, ranks != nullptr ? *ranks : cluster::Meeting(), *layout);
  // Half of what fits, which leaves room for jobs and for the views that their snapshots hold.
  constexpr std::size_t kCountless = std::size_t{1} << 30;
  layout->tall_views = layout->plan(kCountless).max_frames / 2 / layout->needs.spans;
  return layout;
}

std::shared_ptr<ShardLayout const> with_rows(ShardLayout layout,
                                             std::function<RowRange(RowRange)> const& choose) {
  FilterSpec const& whole = layout.resolved.value().filter;
  auto const reassigned = [&](Band band) {
    band.filter = whole;
    assign(band, choose(binned_rows(band.rows.own, whole.sampling)), layout.format);
    return band;
  };
  for (ShardRows& rows : layout.shards) rows = reassigned({.rows = rows}).rows;
  for (Band& band : layout.bands) band = reassigned(band);
  return std::make_shared<ShardLayout const>(std::move(layout));
}

std::size_t host_budget(EngineOptions const& options) {
  if (options.host_window_bytes > 0) return options.host_window_bytes;
  return host_memory() / 2;
}

std::size_t staging_bytes(EngineOptions const& options) {
  Backend const& backend = *options.backends.front();
  if (backend.info().discrete_memory) return options.staging_bytes;
  return std::min(options.staging_bytes, backend.memory().budget / 16);
}

std::size_t staging_limit(std::size_t staging_bytes, std::size_t frame_bytes) {
  return std::clamp(staging_bytes, 4 * frame_bytes, 4096 * frame_bytes);
}

}  // namespace halfturn
