halfturn_fuzz(text_table halfturn_io)
