halfturn_test(io halfturn_io)
