// The C table of lowering.compiler.
#pragma once

#include "gearshift/lowering.h"

namespace gs::lowering {

// Its `self` is the const gs_host*.
extern const gs_lowering kInterface;

}  // namespace gs::lowering
