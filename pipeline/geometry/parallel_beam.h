#pragma once

#include "pipeline/geometry/beam.h"
