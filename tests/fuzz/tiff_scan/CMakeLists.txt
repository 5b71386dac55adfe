halfturn_fuzz(tiff_scan halfturn_io TIFF::TIFF)
