#pragma once

#include "pipeline/io/attributes.h"
#include "pipeline/settings/settings.h"

namespace halfturn {

/// Appends each setting that is set, by its key: numbers as numbers, and the rest as text. Without
/// `live`, those that concern only a stream are left out.
void add_settings(Settings const& settings, Attributes& attributes, bool live = true);

}  // namespace halfturn
