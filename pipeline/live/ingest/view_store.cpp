#include "pipeline/live/ingest/view_store.h"

#include <algorithm>
#include <atomic>

#include "pipeline/settings/resolve_geometry.h"

namespace halfturn {
namespace {

/// Darks and flats may go beyond the plan by this many slots, so that a full window cannot shut
/// them out: the latest of each kind, and those on their way.
constexpr std::size_t kReferenceSlots = 4;

std::shared_ptr<ShardLayout const> require_room(std::shared_ptr<ShardLayout const> layout) {
  if (std::string const refusal = layout->plan(1).refusal; !refusal.empty()) {
    fail(ErrorCode::kResourceExhausted, "frames of {} by {} pixels are too large: {}",
         layout->format.rows, layout->format.columns, refusal);
  }
  return layout;
}

std::vector<Queue*> compute_queues(std::span<ShardQueues> queues) {
  std::vector<Queue*> result;
  for (ShardQueues const& shard : queues) result.push_back(shard.compute.get());
  return result;
}

/// Null for lack of memory.
std::shared_ptr<std::byte> take_if_possible(PinnedPool& pool, std::size_t bytes) {
  try {
    return pool.take(bytes);
  } catch (Error const& error) {
    if (error.code() != ErrorCode::kResourceExhausted) throw;
    return nullptr;
  }
}

std::vector<SlotPool::Part> raw_slot_parts(ShardLayout const& layout) {
  std::vector<SlotPool::Part> parts;
  parts.reserve(layout.bands.size());
  for (Band const& band : layout.bands) parts.push_back({band.backend, band.own_format().bytes()});
  return parts;
}

}  // namespace

ViewStore::ViewStore(std::shared_ptr<ShardLayout const> layout, std::span<ShardQueues> queues,
                     std::shared_ptr<PinnedPool> staging, History& history,
                     cluster::Meeting const& ranks)
    : layout_(require_room(std::move(layout))),
      queues_(queues.first(layout_->bands.size())),
      staging_(std::move(staging)),
      history_(history),
      ranks_(ranks),
      counters_(std::make_shared<PinnedPool>(layout_->bands.front().backend, 0)),
      host_frames_(staging_),
      plan_(layout_->plan(0)),
      references_(layout_->bands, compute_queues(queues_)),
      raw_slots_(raw_slot_parts(*layout_)),
      items_(queues_.size()) {
  history_.set_pools({raw_slots_.shrinker()});
}

ViewStore::~ViewStore() {
  for (ShardQueues const& shard : queues_) {
    shard.copy->drain();
    shard.compute->drain();
  }
}

bool ViewStore::adopt(std::shared_ptr<ShardLayout const> layout) {
  auto const filter_of = [](ShardLayout const& of) {
    return of.resolved ? std::optional(of.resolved->filter) : std::nullopt;
  };
  auto const before = filter_of(*layout_);
  auto const after = filter_of(*layout);
  layout_ = std::move(layout);
  plan_ = layout_->plan(planned_views_);
  if (before == after) return false;
  for (ShardQueues const& shard : queues_) shard.compute->finish();
  chains_.clear();
  feeds_.clear();
  if (!before || !after || before->sampling != after->sampling ||
      before->layout() != after->layout()) {
    view_slots_.reset();
  }
  return true;
}

void ViewStore::set_ring_mode(RingMode mode) {
  ring_mode_ = mode;
  for (auto const& chain : chains_) {
    if (chain) chain->set_ring_mode(mode);
  }
}

void ViewStore::expect(std::size_t views) {
  // The estimate wavers with lost frames, and a change of place for raw frames is costly.
  if (views > planned_views_ || views < planned_views_ - planned_views_ / 4) {
    planned_views_ = views;
    plan_ = layout_->plan(views);
  }
  // Slots that a burst of snapshots has needed go back to the device's budget.
  std::size_t const window = planned_views_ * layout_->needs.spans + 2 * layout_->needs.spare;
  // The history gives back a span of raw frames at a time, which the next span then takes.
  raw_slots_.keep_at_most(
      std::min(window + planned_views_, plan_.max_raw_slots) + kReferenceSlots,
      plan_.raw_on_host ? 0 : std::min(planned_views_ + 1, frames_beside_window()),
      std::min(window, plan_.max_raw_slots) + kReferenceSlots);
  if (view_slots_) {
    view_slots_->keep_at_most(std::min(window + 4 * planned_views_, plan_.max_view_slots), 0,
                              window);
  }
}

std::size_t ViewStore::frames_beside_window() const {
  std::size_t const window =
      planned_views_ * layout_->needs.spans + layout_->needs.spare + kReferenceSlots;
  std::size_t const most =
      plan_.raw_on_host ? layout_->needs.host_budget / layout_->needs.host_frame : plan_.max_frames;
  return most - std::min(most, window);
}

std::size_t ViewStore::reserved_bytes() const {
  std::size_t const held = raw_slots_.size() * layout_->needs.raw_slot +
                           (view_slots_ ? view_slots_->size() : 0) * layout_->needs.view_slot;
  return plan_.window_bytes - std::min(plan_.window_bytes, held);
}

std::shared_ptr<Slot const> ViewStore::upload(std::shared_ptr<std::byte const> const& pixels,
                                              std::size_t limit, DeviceWork& work) {
  auto slot = raw_slots_.take(limit, ranks_, layout_->batch_frames);
  if (!slot) return nullptr;
  work.host_frames.push_back(pixels);
  work.slots.push_back(slot);
  for (std::size_t i = 0; i < queues_.size(); ++i) {
    Band const& band = layout_->bands[i];
    queues_[i].copy->copy((*slot)[i].data(), pixels.get() + band.host_offset,
                          band.own_format().bytes());
  }
  return slot;
}

std::shared_ptr<std::byte const> ViewStore::hold_on_host(std::shared_ptr<std::byte const> pixels) {
  std::size_t const bytes = layout_->format.bytes();
  std::size_t const past = plan_.refusal.empty() ? history_.frames_on_host() : 0;
  std::size_t const budget =
      std::min((plan_.max_frames + past) * bytes, layout_->needs.host_budget);
  if (ranks_.alone()) return host_frames_.hold(std::move(pixels), bytes, budget);
  if (agreed_host_frames_ == 0) {
    std::size_t const room = (budget - std::min(budget, host_frames_.held_bytes())) / bytes;
    agreed_host_frames_ =
        ranks_.combine(std::min<std::size_t>(room, layout_->batch_frames), std::ranges::min);
    if (agreed_host_frames_ == 0) return nullptr;
  }
  --agreed_host_frames_;
  return host_frames_.hold(std::move(pixels), bytes, std::numeric_limits<std::size_t>::max());
}

RawFrame ViewStore::store(Frame const& frame, DeviceWork& work) {
  if (plan_.raw_on_host) return {.host = hold_on_host(frame.pixels)};
  return {.device = upload(frame.pixels, plan_.max_raw_slots, work)};
}

RawFrame ViewStore::add_reference(Frame const& frame, FrameType type, std::uint64_t series,
                                  FrameLook const& look, WallTime time, DeviceWork& work) {
  auto slot = upload(frame.pixels,
                     std::max(plan_.max_raw_slots, raw_slots_.size()) + kReferenceSlots, work);
  if (!slot) return {};
  for (ShardQueues const& shard : queues_) shard.compute->wait(shard.copy->fence());
  references_.add(type, series, *slot, look, time);
  return {.device = std::move(slot)};
}

bool ViewStore::move_to_host(RawFrame& raw) {
  auto const pixels = take_if_possible(*staging_, layout_->format.bytes());
  auto held = ranks_.all(pixels != nullptr) ? hold_on_host(pixels) : nullptr;
  if (!held) return false;
  for (std::size_t i = 0; i < queues_.size(); ++i) {
    Band const& band = layout_->bands[i];
    queues_[i].copy->copy(pixels.get() + band.host_offset, (*raw.device)[i].data(),
                          band.own_format().bytes());
    queues_[i].copy->finish();
  }
  raw = {.host = std::move(held)};
  return true;
}

bool ViewStore::make_chains() {
  static std::atomic<std::uint64_t> serial{0};
  if (!view_slots_) {
    view_slots_.emplace(view_slot_parts(layout_->bands));
    history_.set_pools({raw_slots_.shrinker(), view_slots_->shrinker()});
  }
  if (!chains_.empty()) return true;
  try {
    ranks_.together([&] {
      for (std::size_t i = 0; i < queues_.size(); ++i) {
        Band const& band = layout_->bands[i];
        Queue& queue = *queues_[i].compute;
        chains_.push_back(band.has_views()
                              ? std::make_unique<Chain>(Scratch(*band.backend, queue), band.filter)
                              : nullptr);
        feeds_.emplace_back(*layout_, i, layout_->batch_frames, queue, /*uploads=*/false);
      }
    });
  } catch (Error const& error) {
    if (error.code() != ErrorCode::kResourceExhausted) throw;
    chains_.clear();
    feeds_.clear();
    return false;
  }
  filter_serial_ = ++serial;
  set_ring_mode(ring_mode_);
  return true;
}

bool ViewStore::prepare(Calibrations const& calibrations) {
  try {
    for (BandFeed& feed : feeds_) feed.prepare(ranks_, calibrations);
  } catch (Error const& error) {
    if (error.code() != ErrorCode::kResourceExhausted) throw;
    return false;
  }
  return true;
}

bool ViewStore::filter(View const& view, DeviceWork& work) {
  if (!make_chains() || !prepare(references_.calibrations())) return false;
  ViewPixels& pixels = *view.pixels;
  bool const relearning = ring_mode_ == RingMode::kRelearn;
  auto slot =
      relearning ? nullptr : view_slots_->take(plan_.max_view_slots, ranks_, layout_->batch_frames);
  if (!slot && !relearning) return false;
  auto const raw =
      pixels.raw.device ? pixels.raw.device : upload(pixels.raw.host, plan_.max_raw_slots, work);
  if (!raw) return false;
  ResolvedSettings const& resolved = layout_->resolved.value();
  References::Around flats;
  if (resolved.filter.corrections.flat_linear) {
    flats = references_.calibrations_around(view.number);
    if (!prepare(flats.earlier) || !prepare(flats.later)) return false;
    work.slots.insert(work.slots.end(), {flats.earlier, flats.later});
  }
  Pose const pose =
      pose_of(layout_->revision->settings, view.number, view.angle_deg, pixels.vectors);
  bool const black = resolved.filter.corrections.needs_flats() &&
                     BeamLevels::shows_no_beam(references_.levels().transmission(pixels.level), 0);
  bool const blocked = black || resolved.weighting.blocks(pose.angle_rad);
  for (std::size_t i = 0; i < queues_.size(); ++i) {
    items_[i].push_back(
        {{raw},
         flats,
         {.view = slot ? (*slot)[i].data() : nullptr, .pose = pose, .blocked = blocked}});
  }
  work.slots.push_back(raw);
  if (relearning) return true;
  work.slots.push_back(slot);
  pixels.filtered = std::move(slot);
  pixels.flats = std::move(flats);
  return true;
}

void ViewStore::submit(DeviceWork& work) {
  if (work.empty()) return;
  std::uint64_t* clamped = nullptr;
  if (std::ranges::any_of(items_, [](auto const& items) { return !items.empty(); })) {
    // Without one, a later batch reports the count.
    auto const buffer = take_if_possible(*counters_, queues_.size() * sizeof(std::uint64_t));
    clamped = reinterpret_cast<std::uint64_t*>(buffer.get());
    if (buffer) std::fill_n(clamped, queues_.size(), 0);
    work.clamped = {buffer, clamped};
    work.shards = queues_.size();
    work.filter_serial = filter_serial_;
  }
  for (ShardQueues const& shard : queues_) work.copied.push_back(shard.copy->fence());
  if (queues_.size() > 1 && std::ranges::any_of(layout_->shards, &ShardRows::crosses)) {
    for (Fence const& fence : work.copied) fence.wait();  // Each reads the others' rows.
  }
  for (std::size_t i = 0; i < queues_.size(); ++i) {
    Queue& compute = *queues_[i].compute;
    compute.wait(work.copied[i]);
    if (!items_[i].empty()) {
      feeds_[i].run(ranks_, chains_[i].get(), references_.calibrations(), items_[i]);
      if (clamped != nullptr && chains_[i])
        compute.copy(clamped + i, chains_[i]->clamped_pixels(), sizeof *clamped);
      items_[i].clear();
    }
    work.done.push_back(compute.fence());
  }
}

}  // namespace halfturn
