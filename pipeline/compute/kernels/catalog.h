#pragma once

#include <cstdint>

#include "pipeline/compute/kernels/beam_hardening.h"
#include "pipeline/compute/kernels/cone_weighting.h"
#include "pipeline/compute/kernels/correcting.h"
#include "pipeline/compute/kernels/distortion.h"
#include "pipeline/compute/kernels/filtering.h"
#include "pipeline/compute/kernels/fourier/lamino_steps.h"
#include "pipeline/compute/kernels/fourier/log_polar_steps.h"
#include "pipeline/compute/kernels/general_rays.h"
#include "pipeline/compute/kernels/kernel_list.h"
#include "pipeline/compute/kernels/levelling.h"
#include "pipeline/compute/kernels/normalising.h"
#include "pipeline/compute/kernels/patches.h"
#include "pipeline/compute/kernels/pixel_steps.h"
#include "pipeline/compute/kernels/projecting.h"
#include "pipeline/compute/kernels/projector_steps.h"
#include "pipeline/compute/kernels/quantising.h"
#include "pipeline/compute/kernels/solver_steps.h"
#include "pipeline/compute/kernels/steering/cell_motion.h"
#include "pipeline/compute/kernels/steering/change_cells.h"
#include "pipeline/compute/kernels/steering/region_moments.h"
#include "pipeline/compute/kernels/steering/subvolume_field.h"
#include "pipeline/compute/kernels/steering/view_cutting.h"
#include "pipeline/compute/kernels/steering/view_difference.h"
#include "pipeline/compute/kernels/steering/view_motion.h"
#include "pipeline/compute/kernels/stopping.h"
#include "pipeline/compute/kernels/stripe_ranks.h"
#include "pipeline/compute/kernels/stripes.h"
#include "pipeline/compute/kernels/variation_steps.h"
#include "pipeline/compute/kernels/view_binning.h"
#include "pipeline/compute/kernels/view_planes.h"

namespace halfturn {

/// Every function object that `Queue::map` can run on single elements. Each backend compiles this
/// list, and refuses a kernel that is not in it, so a test on the CPU finds one that the GPU would
/// lack.
// clang-format off
using KernelCatalog = KernelList<
    AddReference<std::uint8_t>, AddReference<std::uint16_t>, AddReference<std::uint32_t>,
    AddReference<float>, BuildCalibration, MaskPixels,
    Attenuation<std::uint8_t>, Attenuation<std::uint16_t>, Attenuation<std::uint32_t>,
    Attenuation<float>,
    PadLines, MultiplySpectra, StoreViews<Half>, StoreViews<float>,
    Transmission<std::uint8_t>, Transmission<std::uint16_t>, Transmission<std::uint32_t>,
    Transmission<float>, DezingAndBin, AirLevels, RotatePlanes, PadImages, MultiplyPaganin,
    UndistortPlanes,
    Logarithm, WidenRows, MapCompiled, MapPixels<KeepPixel>, MapPixels<BeamHardening>,
    Gather<std::uint8_t>, Gather<std::uint16_t>, Gather<std::uint32_t>, Gather<float>,
    LoadWeighted, AddWeighted, WriteTerm,
    PackViews<Half>, PackViews<float>, UnpackViews<Half>, UnpackViews<float>,
    ProjectModes<PlaneGroups>, ProjectModes<ViewGroups<Half>>, ProjectModes<ViewGroups<float>>,
    SubtractModes<PlaneGroups>, SubtractModes<ViewGroups<Half>>, SubtractModes<ViewGroups<float>>,
    CosineModes, SteadySteps, CalmSteps, RowDetail, AddToMean, SubtractProfile,
    Restlessness, LargeStripes, AboveMedian, RowQuartiles, BridgeColumns,
    EqualiseRanks<1>, EqualiseRanks<8>,
    SortPass<SortStart::kUnsorted>, SortPass<SortStart::kSortedHalves>,
    SortPass<SortStart::kBitonic>,
    BinViews<Half>, BinViews<float>, SumGeneralRays<Half>, SumGeneralRays<float>, WeighCone,
    LevelViews<Half>, LevelViews<float>,
    SubtractViews<Half>, SubtractViews<float>, BlankZingers<Half>, BlankZingers<float>,
    SplitSignalAndNoise, HalveCells, TilePower, FoldPower, PoolNoise, FindPeaks, CropCells,
    SmoothVoxels, ColumnMoments, FoldMoments,
    MakeThumbnails<Half>, MakeThumbnails<float>, HalveThumbnails, TryShifts, MatchThumbnails,
    TakeRows<Half>, TakeRows<float>,
    ShiftRows<Half>, ShiftRows<float>, ShiftColumns<Half>, ShiftColumns<float>,
    MatchCells, ExplainMotion,
    UnfilterShadows<Half>, UnfilterShadows<float>, SubtractShadows<Half>, SubtractShadows<float>,
    HalveVolume<Half>, HalveVolume<float>, ScoreMoves<Half>, ScoreMoves<float>,
    SumSubvolumes<Half>, SumSubvolumes<float>, StepSubvolumes, StartPoints, KeepBetter,
    WakePoints, RetryFromNeighbours, ListLooks,
    JudgePoints, FinishPoints, FitGradients, ReportPoints,
    ProjectStack, SplatVoxels, SumPatches<Half>, SumPatches<float>,
    Sweep<AddTerm>, Sweep<MultiplyByTerm>, Sweep<DivideByTerm>, Sweep<Misfit>, Sweep<Narrow>,
    FoldTallies, LoadMeasured<Half>, LoadMeasured<float>, FillSupport, CropSolution<Half>,
    Quantise<std::uint8_t>, Quantise<std::uint16_t>, StoreHalves, FoldExtremes,
    CropSolution<float>, Agreement, JudgeStep,
    WeighRays, Sweep<SurveyRays>, Sweep<ScatterNoise>, Sweep<RayExcess>, Sweep<AdvanceDuals>,
    Sweep<TakeNext>, FollowFlow, TurnFlow,
    LogPolarShifts, LogPolarResponse, SampleLogPolar<Half>, SampleLogPolar<float>,
    LoadLaminoViews<Half>, LoadLaminoViews<float>, StoreLaminoSpectra<Half>, StoreLaminoSpectra<float>, SpreadLamino<Half>, SpreadLamino<float>, CropLaminoPlane<Half>, CropLaminoPlane<float>, LoadPillars<Half>, LoadPillars<float>, StorePillars<Half>, StorePillars<float>, TakeLaminoSlices<Half, Half>, TakeLaminoSlices<Half, float>, TakeLaminoSlices<float, Half>, TakeLaminoSlices<float, float>>;
// clang-format on

}  // namespace halfturn
