halfturn_library(client PUBLIC halfturn_proto)
