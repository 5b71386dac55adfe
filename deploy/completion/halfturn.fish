command -q halfturn; and halfturn completion fish | source
