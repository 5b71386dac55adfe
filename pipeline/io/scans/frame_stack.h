#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <vector>

#include "pipeline/io/scans/scan_reader.h"

namespace halfturn {

inline constexpr std::size_t kMaxFrames = std::size_t{1} << 24;  ///< In one stack.
inline constexpr int kMaxStoredEdge = 65536;
/// Noise about a dark level that was subtracted goes no lower. Counts below it have wrapped round.
inline constexpr float kLeastSignedCount = -1024;

/// The same rows of neighbouring frames.
struct StackRange {
  int first_frame = 0;
  int frames = 0;
  int first_row = 0;
  int rows = 0;
};

struct StackInfo {
  int frames = 0;
  FrameFormat format;
  int block_rows = 1;  ///< As in `ScanInfo`.
  int block_frames = 1;
  int times = 1;
  bool is_int16 = false;  ///< As stored.
};

/// Frames of one shape and type, however they are stored. Any number of threads may read at once.
struct FrameStack {
  /// Writes `[frame][row][column]`. `dtype` is the stack's own, or float32.
  using Read = std::function<void(StackRange const& range, DType dtype, std::byte* pixels)>;

  StackInfo info;
  Read read;
  /// False for a frame that has a place in the file, but whose pixels were never put there.
  std::vector<bool> written;
};

using Stack = std::shared_ptr<FrameStack const>;

/// Without `written`, every frame is.
inline Stack make_stack(StackInfo const& info, FrameStack::Read read,
                        std::vector<bool> written = {}) {
  written.resize(info.frames, true);
  return std::make_shared<FrameStack>(FrameStack{info, std::move(read), std::move(written)});
}

/// What the reader of a layout finds in a file.
struct ScanContents {
  struct Place {
    Stack stack;
    int index = 0;
    double exposure_s = 0;  ///< 0 where it is not stated.
    double monitor = 0;     ///< A monitor's count or the ring's current. Likewise.
  };

  /// Its format, types and block sizes are filled in later, from the stacks.
  ScanInfo info;
  std::vector<Place> places;  ///< Of each of `info.frames`.

  void add(StoredFrame frame, Stack const& stack, int index) { add(frame, {stack, index}); }

  void add(StoredFrame frame, Place const& place) {
    info.frames.push_back(frame);
    places.push_back(place);
  }

  /// Every frame of a stack of darks or flats, which may be null.
  void add_all(FrameType type, Stack const& stack) {
    for (int i = 0; stack && i < stack->info.frames; ++i) add({type}, stack, i);
  }
};

}  // namespace halfturn
