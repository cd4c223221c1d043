// What a process would leave behind if it ended in the middle of a step.
#pragma once

namespace gs::framework {

// All descendants get SIGTERM, and a second later, SIGKILL.
void EndChildProcesses();

// Removes each file that the process has open for writing under a name like PATH.NUMBER.tmp.
void RemoveDrafts();

}  // namespace gs::framework
