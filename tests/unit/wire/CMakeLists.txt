halfturn_test(wire halfturn_wire)
