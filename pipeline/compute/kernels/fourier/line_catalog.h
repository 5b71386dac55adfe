#pragma once

#include "pipeline/compute/kernels/fourier/fourier_steps.h"
#include "pipeline/compute/kernels/fourier/log_polar_steps.h"
#include "pipeline/compute/kernels/kernel_list.h"

namespace halfturn {

/// Every line step that `Queue::map` can run.
using LineCatalog =
    KernelList<TransformViews<Half>, TransformViews<float>, TransformColumns<Half>,
               TransformColumns<float>, TransformRows<Half, Half>, TransformRows<Half, float>,
               TransformRows<float, Half>, TransformRows<float, float>, TransformLogRadii<Half>,
               TransformLogRadii<float>, ConvolveAngles, RestoreLogRadii>;

}  // namespace halfturn
