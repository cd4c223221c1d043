// text.engine's C table.
#pragma once

#include "gearshift/draft/text.h"

namespace gs::text {

extern const gs_text kInterface;

}  // namespace gs::text
