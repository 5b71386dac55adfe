#pragma once

#include <array>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "pipeline/calibrate/references/calibration.h"
#include "pipeline/calibrate/references/flat_series.h"
#include "pipeline/calibrate/references/screening.h"
#include "pipeline/live/observers.h"
#include "pipeline/live/shard_layout.h"
#include "pipeline/live/slot_pool.h"
#include "pipeline/live/status.h"

namespace halfturn {

/// One for each band.
using Calibrations = std::shared_ptr<std::vector<Calibration> const>;

struct BeamLevels {
  float dark = 0;
  float flat = 0;

  /// Of a frame, with `brightest` the greatest transmission among those around it.
  static bool shows_no_beam(float transmission, float brightest);

  float transmission(float level) const { return flat > dark ? (level - dark) / (flat - dark) : 0; }
};

/// The latest darks and flats of one detector, and the calibration in use. A series that is being
/// replaced, or turns out to be unusable, leaves the calibration as it was. Those of earlier series
/// are kept while views that were taken next to them are held, for `flat-linear`.
class References {
 public:
  /// All its work goes on `queues`, one for each band.
  References(std::vector<Band> bands, std::vector<Queue*> queues);

  /// For one band.
  static std::size_t device_bytes(FrameFormat const& raw);

  /// A frame that screening finds wanting is left out. One that shows the earlier ones of its
  /// series to be so takes their place.
  void add(FrameType type, std::uint64_t series, Slot const& raw, FrameLook const& look,
           WallTime time);

  /// Makes a calibration, with this number, from the series as they are. Waits for the queues.
  /// Returns whether another came into use, on all ranks. Throws `kResourceExhausted`.
  bool calibrate(Settings const& settings, std::uint64_t number, cluster::Meeting const& ranks);

  /// These tell where the series of flats lie among the projections, and whether they fit them.
  void begin_scan();
  void note_projection(std::uint64_t number, FrameLook const& look);

  /// Lets go of the earlier series that no projection from `oldest` on needs.
  void keep_from(std::uint64_t oldest);

  /// The calibrations to either side of a projection. The later is null where there is only one.
  /// Work on the device must hold them.
  struct Around {
    Calibrations earlier;
    Calibrations later;
    float share = 0;
  };
  Around calibrations_around(std::uint64_t projection) const;

  /// Whether there are flats, and something has come since `calibrate`.
  bool changed() const { return changed_ && series_[0].frames > 0; }

  bool usable() const { return calibrations_ != nullptr; }
  /// Null unless usable.
  Calibrations const& calibrations() const { return calibrations_; }
  CalibrationStatus const& status() const { return status_; }
  std::size_t kept_series() const { return history_.size(); }
  /// Darks and flats. A recording holds these frames.
  std::array<SeriesInUse, 2> const& in_use() const { return in_use_; }
  BeamLevels levels() const { return {dark_.level, flat_.level}; }
  FrameLook const& dark() const { return dark_; }

  /// Why the references in use may not fit the projections.
  std::vector<std::string> doubts() const;
  /// Says how many frames of the latest series were left out. Empty where none was.
  std::string left_out() const;

  /// Why the latest references are not in use. Empty where they are.
  std::string problem() const;

 private:
  struct Series {
    /// For each band: with marker pixels taken as counts, and as gaps.
    std::vector<std::array<ReferenceMean, 2>> means;
    std::uint64_t index = 0;
    int frames = 0;
    int left_out = 0;
    std::vector<FrameLook> looks;  ///< Of its latest frames.
    LeftOut unused;                ///< Which of those are not in the means.
    WallTime time;

    FrameLook look() const { return mean_look(looks, unused); }
  };

  enum class Fault { kNone, kNoBeam, kSample };

  Calibrations masked(std::vector<Calibration> const& calibrations, PixelMask const& mask) const;
  void forget_oldest();
  Fault fault_of_flats() const;

  std::vector<Band> bands_;
  std::vector<Queue*> queues_;
  std::array<Series, 2> series_;  ///< Flats and darks.
  bool changed_ = false;
  Calibrations calibrations_;
  /// For each series of flats that is kept, in order. The last is the one in use.
  std::vector<Calibrations> history_;
  std::vector<FlatPlace> places_;
  FlatPlace latest_place_;  ///< Of the flats in `series_`, which may not be in use yet.
  std::optional<std::uint64_t> last_projection_;
  PixelMask mask_;  ///< Of those in `history_`.
  CalibrationStatus status_;
  std::array<SeriesInUse, 2> in_use_;
  FrameLook dark_;  ///< These three are of the references in use.
  FrameLook flat_;
  std::uint64_t flat_series_ = 0;
  std::optional<FrameLook> view_;  ///< The scan's latest projection to have seen the beam.
  std::optional<FrameLook> view_before_flats_;
  ReferenceCheck check_;
  Fault fault_ = Fault::kNone;  ///< Of the latest flats, where that keeps them out of use.
  std::string refusal_;
};

}  // namespace halfturn
