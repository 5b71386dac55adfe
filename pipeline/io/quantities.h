#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/io/hdf5.h"

// Physical quantities in HDF5 files, whose units may be missing and whose values may be junk. Hold
// an `hdf5::Lock`.

namespace halfturn {

/// A dataset's first value, if it has one and that is finite.
std::optional<double> read_number(hdf5::Id parent, std::string const& path);

/// A positive length in a known unit. Without a unit it is taken to be in `usual_unit`.
std::optional<double> read_length_um(hdf5::Id parent, std::string const& path,
                                     std::string_view usual_unit = "um");

/// A photon's energy in eV or keV. Without a unit it is taken to be in keV.
std::optional<double> read_energy_kev(hdf5::Id parent, std::string const& path);

/// Exactly `frames` angles, some of which may not be finite. A guess at the unit, or a doubt about
/// it, is added to `notes`. Throws `kInvalidArgument` for any other number of angles.
std::vector<double> read_angles_deg(hdf5::Id dataset, int frames, std::vector<std::string>& notes);

/// The step between projections in a file that has no angles, with a note that it is a guess.
double guess_angle_step_deg(int projections, std::vector<std::string>& notes);

}  // namespace halfturn
