// MPI's life in this process: started at most once, and finalized at exit.
#include "comm/mpi_job.hpp"

#include <mpi.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <fstream>

#include "comm/watchdog.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::distributed {
namespace {

struct MpiJob {
  std::atomic<int> members = 0;
  std::atomic<bool> failed = false;
  std::atomic<Seconds> deadline;
};
constinit MpiJob mpi_job{};

std::string_view EnvironmentValue(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

bool MpiIsStarted() {
  int started = 0;
  MPI_Initialized(&started);
  return started != 0;
}

// The environment outranks this file, so a default must not be put there if the file has a value.
bool UserFileSets(std::string_view parameter) {
  std::ifstream file(StrCat(EnvironmentValue("HOME"), "/.openmpi/mca-params.conf"));
  for (std::string line; std::getline(file, line);) {
    std::erase_if(line, [](char c) { return c == ' ' || c == '\t'; });
    if (line.starts_with(StrCat(parameter, '='))) return true;
  }
  return false;
}

void DefaultMca(std::string_view parameter, const char* value) {
  if (!UserFileSets(parameter)) setenv(StrCat("OMPI_MCA_", parameter).c_str(), value, 0);
}

void SetMcaDefaults() {
  // Debian turns off pt2pt, the one component that can do RMA over TCP. Open MPI 5 has none.
#if OMPI_MAJOR_VERSION < 5
  DefaultMca("osc", "sm,pt2pt");
#else
  DefaultMca("osc", "sm,rdma");
#endif
  // System V's segments take no room in /dev/shm, of which a container has 64 MB, and they vanish
  // with their last user.
  DefaultMca("shmem", "sysv");
  // Spinning is a hundred times slower once there are more ranks than cores.
  DefaultMca("mpi_yield_when_idle", "1");
  // On one node, this saves looking for network cards and listening on them.
  const std::string_view local_ranks = EnvironmentValue("OMPI_COMM_WORLD_LOCAL_SIZE");
  if (!local_ranks.empty() && local_ranks == EnvironmentValue("OMPI_COMM_WORLD_SIZE")) {
    DefaultMca("pml", "ob1");
    DefaultMca("btl", "self,vader");
  }
}

void FinalizeMpiAtExit(int exit_status, void* /*context*/) {
  int finalized = 0;
  MPI_Finalized(&finalized);
  if (exit_status != 0 || mpi_job.failed || mpi_job.members > 0 || finalized != 0) return;
  std::fflush(nullptr);  // The watchdog would not.
  int rank = 0;
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  const Seconds deadline = mpi_job.deadline;
  Watchdog(deadline, nullptr).Run(MPI_Finalize, [&] {
    return StrCat("timeout: rank ", rank, ", exit: not every rank has finished after ",
                  SecondsText(deadline));
  });
}

}  // namespace

bool IsInMpiJob() {
  constexpr std::array kLauncherMarks = {"OMPI_COMM_WORLD_SIZE", "PMIX_RANK", "PMI_RANK"};
  const auto is_set = [](const char* name) { return !EnvironmentValue(name).empty(); };
  return std::ranges::any_of(kLauncherMarks, is_set) || MpiIsStarted();
}

void CheckMpi(int result, const char* call) {
  if (result == MPI_SUCCESS) return;
  std::array<char, MPI_MAX_ERROR_STRING> text{};
  int length = 0;
  MPI_Error_string(result, text.data(), &length);
  Fail(GS_FAILED, call, " failed: ", text.data());
}

void JoinMpiJob(Seconds deadline) {
  if (mpi_job.failed) {
    Fail(GS_FAILED_PRECONDITION, "a communicator of this job has failed; start the job again");
  }
  mpi_job.deadline = deadline;
  if (!MpiIsStarted()) {
    SetMcaDefaults();
    int granted = 0;
    // pt2pt refuses MPI_THREAD_MULTIPLE.
    CheckMpi(MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &granted), "MPI_Init_thread");
    on_exit(FinalizeMpiAtExit, nullptr);
  }
  ++mpi_job.members;
}

void LeaveMpiJob(bool in_order) {
  if (!in_order) mpi_job.failed = true;
  --mpi_job.members;
}

}  // namespace gs::distributed
