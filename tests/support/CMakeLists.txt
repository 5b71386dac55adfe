halfturn_library(test_support PUBLIC halfturn_backend GTest::gtest PRIVATE halfturn_cpu)
