#pragma once

#include <cstdint>
#include <deque>
#include <limits>
#include <map>
#include <optional>
#include <vector>

#include "pipeline/live/window/height_change.h"
#include "pipeline/live/window/span_cutter.h"
#include "pipeline/live/window/stage_motion.h"
#include "pipeline/live/window/view.h"
#include "pipeline/live/window/window_mode.h"

namespace halfturn {

struct WindowSpec {
  WindowMode mode = WindowMode::kContinuous;
  double span_deg = 180;
  std::optional<int> span_views;  ///< Takes the place of `span_deg`.
  std::optional<double> angle_step_deg;
  std::optional<bool> rises;  ///< Whether the sample does. Empty: the views' heights tell.

  bool operator==(WindowSpec const&) const = default;
};

/// What is known about frames that have not come.
struct StreamProgress {
  Instant now;
  bool ended = false;
  /// A span that lacks frames waits this long after its latest one, and for as long as it reaches
  /// beyond `delivered_up_to`.
  Duration settle_time{0};
  std::uint64_t delivered_up_to = std::numeric_limits<std::uint64_t>::max();
};

struct Span {
  std::int64_t index = 0;
  Views views;
};

/// Decides which of one scan's views are held and which are used. It touches no pixels.
class Window {
 public:
  /// A stationary sample leaves at most this many views at its angle.
  static constexpr int kMaxRepeats = 64;

  explicit Window(WindowSpec const& spec = {}) : spec_(spec), cutter_(span()) {}

  /// Applies to the views held. Call `advance` next.
  void configure(WindowSpec const& spec);

  /// In any order. The number is new, and there is an angle or an angle step. Returns the angle.
  double add(View view);

  /// While the sample rises, views outlast their span until there are more than this many.
  void keep_at_most(std::size_t views) { most_kept_ = views; }

  /// Whether the sample rises, so that all views that are held are used.
  bool rises() const;

  /// Whether some of the scan's views have gone.
  bool has_dropped() const { return dropped_; }

  /// Lets old views expire, and returns the spans that are complete and wait for nothing more.
  std::vector<Span> advance(StreamProgress const& progress);

  /// The views to reconstruct from. Where there are none in discrete mode, `held` are on their way.
  ViewRange current() const;
  Views const& held() const { return views_; }

  /// Goes up when the result of `current` may have changed in `advance`.
  std::uint64_t spans_cut() const { return spans_cut_; }

  /// The usual change of angle from one frame number to the next. 0 where it is not known.
  double step_deg() const;

  /// How densely views come. 0 until a tenth of a span has shown it, and for spans in views.
  double views_per_degree() const { return views_per_degree_; }

  /// How many numbers in this range went to views that a stationary sample made needless.
  std::uint64_t repeats_within(std::uint64_t first, std::uint64_t last) const;

 private:
  double span() const { return spec_.span_views ? *spec_.span_views : spec_.span_deg; }
  double step() const { return spec_.span_views ? 1 : step_deg(); }
  double turn(View const& from, View const& to) const;
  double distance(View const& from, View const& to, double turn_deg) const;
  void append(View view);
  void insert(Views::const_iterator const& next, View view);
  bool stands_still(ViewRange const& views) const;
  void drop_repeat();
  void measure_density();
  double enough_of_a_span(StreamProgress const& progress) const;
  bool settled(SpanBounds const& bounds, StreamProgress const& progress) const;
  bool has_expired(Views::const_iterator oldest) const;
  bool keeps_oldest() const;
  void drop_unused();

  WindowSpec spec_;
  Views views_;
  StageMotion motion_;
  HeightChange heights_;
  std::size_t most_kept_ = 0;
  bool dropped_ = false;
  std::map<std::uint64_t, std::uint64_t> repeats_;  ///< How many were dropped from each number on.
  double views_per_degree_ = 0;
  std::size_t unmeasured_ = 0;  ///< Views added since the density was measured.
  bool ended_ = false;
  std::optional<std::uint64_t> expired_;  ///< The highest number to have left the latest span.

  SpanCutter cutter_;
  std::uint64_t spans_cut_ = 0;
  std::deque<SpanBounds> unsettled_;
  std::optional<std::uint64_t> handed_over_;  ///< Where the last span that `advance` returned ends.
  std::optional<SpanBounds> last_complete_;   ///< Empty unless all its views are held.
};

}  // namespace halfturn
