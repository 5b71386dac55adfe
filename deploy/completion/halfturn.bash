eval "$("${1:-halfturn}" completion bash)"
