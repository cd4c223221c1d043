// Names the plugin and the node when an operator or a kernel crashes.
#pragma once

#include "gearshift/cpp/host.hpp"

namespace gs::lowering {

// From now on, a fatal signal in such code prints a line on standard error. The gearshift command
// then exits with 1. In another program, and for any other cause, the signal goes on to whoever had
// it before.
void ReportKernelCrashes(Host host);

}  // namespace gs::lowering
