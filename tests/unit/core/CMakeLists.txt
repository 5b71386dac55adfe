halfturn_test(core halfturn_kernels)
