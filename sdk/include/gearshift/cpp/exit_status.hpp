// How a process ends after a step has failed.
#pragma once

#include "gearshift/base.h"

namespace gs {

inline constexpr int kExitFailed = 1;
inline constexpr int kExitBadInput = 2;

inline int ExitStatus(gs_code code) {
  const bool bad_input = code == GS_INVALID_ARGUMENT || code == GS_NOT_FOUND ||
                         code == GS_OUT_OF_RANGE || code == GS_UNSUPPORTED;
  return bad_input ? kExitBadInput : kExitFailed;
}

}  // namespace gs
