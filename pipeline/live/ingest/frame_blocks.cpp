#include "pipeline/live/ingest/frame_blocks.h"

#include <limits>

#include "pipeline/live/window_state.h"

namespace halfturn {
namespace {

constexpr std::ptrdiff_t kBlockViews = 64;

}  // namespace

struct FrameBlocks::Block {
  std::vector<HeldFrame> frames;  ///< At least one.
  float brightest_level = std::numeric_limits<float>::lowest();
};

void FrameBlocks::append(ViewRange const& views) {
  for (auto next = views.begin(); next != views.end();) {
    auto const end = next + std::min(kBlockViews, views.end() - next);
    Block block;
    block.frames.reserve(end - next);
    for (; next != end; ++next) {
      if (!next->pixels) continue;
      block.frames.push_back(held_frame(*next));
      block.brightest_level = std::max(block.brightest_level, next->pixels->level);
    }
    size_ += block.frames.size();
    if (!block.frames.empty()) blocks_.push_back(std::make_shared<Block const>(std::move(block)));
  }
}

FrameBlocks FrameBlocks::updated(ViewRange const& views, StaleViews const& changed) const {
  FrameBlocks result;
  if (views.empty()) return result;
  auto const first = std::ranges::partition_point(blocks_, [&](auto const& block) {
    return block->frames.front().number < views.front().number;
  });
  auto const end = std::partition_point(first, blocks_.end(), [&](auto const& block) {
    std::uint64_t const last = block->frames.back().number;
    return last <= views.back().number && !changed.includes(last);
  });
  if (first == end) {
    result.append(views);
    return result;
  }
  auto const after_head =
      std::ranges::lower_bound(views, (*first)->frames.front().number, {}, &View::number);
  auto const tail =
      std::ranges::upper_bound(views, end[-1]->frames.back().number, {}, &View::number);
  result.append({views.begin(), after_head});
  result.blocks_.insert(result.blocks_.end(), first, end);
  for (auto block = first; block != end; ++block) result.size_ += (*block)->frames.size();
  result.append({tail, views.end()});
  return result;
}

HeldFrame const& FrameBlocks::front() const { return blocks_.front()->frames.front(); }
HeldFrame const& FrameBlocks::back() const { return blocks_.back()->frames.back(); }

float FrameBlocks::brightest_level() const {
  float level = std::numeric_limits<float>::lowest();
  for (auto const& block : blocks_) level = std::max(level, block->brightest_level);
  return level;
}

std::vector<HeldFrame> FrameBlocks::joined() const {
  std::vector<HeldFrame> frames;
  frames.reserve(size_);
  for (auto const& block : blocks_) {
    frames.insert(frames.end(), block->frames.begin(), block->frames.end());
  }
  return frames;
}

}  // namespace halfturn
