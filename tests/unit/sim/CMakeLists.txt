halfturn_test(sim halfturn_sim)
