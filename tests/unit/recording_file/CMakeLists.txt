halfturn_test(recording_file halfturn_io HDF5::HDF5)
