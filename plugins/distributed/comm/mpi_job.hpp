// MPI's life in this process: started at most once, and finalized at exit.
#pragma once

#include "comm/settings.hpp"

namespace gs::distributed {

// Whether a launcher started this process, or the program has started MPI itself.
bool IsInMpiJob();

// Throws, with MPI's own text, unless result is MPI_SUCCESS.
void CheckMpi(int result, const char* call);

// Each JoinMpiJob is matched by a LeaveMpiJob. MPI is finalized only if all have left in order and
// the process exits with status 0. Otherwise mpirun ends the job, without waiting for any rank.
void JoinMpiJob(Seconds deadline);
void LeaveMpiJob(bool in_order);

}  // namespace gs::distributed
