#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <vector>

#include "pipeline/preprocess/running_stripes.h"
#include "pipeline/window/view.h"

namespace halfturn {

/// Decides when the running ring estimate follows the stream, stands still, or has a *lesson*: it
/// is made anew from one window's views, which are then filtered again. That window is then exactly
/// what `ti` makes of it, and so what `recon` does.
class RingSchedule {
 public:
  struct Situation {
    ViewRange views;     ///< Those to learn from.
    bool whole = false;  ///< The scan has completed a span.
    bool ended = false;
    bool paused = false;
    bool watched = false;  ///< Spans are being compared, so they must all get the same stripes.
  };

  /// What was learnt no longer applies: there are other filters, references or blocked views.
  void restart();
  void begin_scan();

  /// Once a step, before any view is filtered. Returns whether the filtered views are out of date.
  bool advance(Situation const& now);
  RingMode mode() const { return mode_; }

  /// In a lesson: the next of its views that is still held, if any, until `taught` is called.
  std::optional<View> next_of_lesson();
  void taught() { lesson_.pop_back(); }

  /// Every view held has been filtered.
  void caught_up() { refiltering_ = false; }

 private:
  struct Pupil {
    View view;  ///< Without its pixels, whose slots a lesson must not keep from the window.
    std::weak_ptr<ViewPixels> pixels;
  };

  bool is_due(Situation const& now) const;

  RingMode mode_ = RingMode::kFollow;
  std::vector<Pupil> lesson_;
  std::vector<std::uint64_t> learnt_;  ///< The frame numbers of this scan's last lesson.
  bool outdated_ = false;
  bool grounded_ = false;  ///< The estimate has had a whole span, of this scan or an earlier one.
  bool new_scan_ = false;  ///< It has not had one of this scan.
  bool refiltering_ = false;
};

}  // namespace halfturn
