halfturn_fuzz(hdf5_scan halfturn_io HDF5::HDF5)
