halfturn_test(window halfturn_window)
