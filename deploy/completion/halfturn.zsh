#compdef halfturn
eval "$(${words[1]} completion zsh)" && _halfturn
