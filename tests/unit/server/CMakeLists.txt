halfturn_test(server halfturn_server)
