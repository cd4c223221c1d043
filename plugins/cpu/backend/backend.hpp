// The table of backend.cpu. It reads these options:
//
//   threads              1 to 1024. By default, as many as the affinity mask and CPU quota allow.
//   cpu.instruction_set  avx512, avx2, neon or baseline, and any extensions to do without, as in
//                        avx2,no-avx_vnni. By default GEARSHIFT_CPU_INSTRUCTION_SET from the
//                        environment, or else the best that the processor has.
#pragma once

#include "gearshift/backend.h"

namespace gs::cpu {

const gs_backend& BackendTable();

}  // namespace gs::cpu
