// distributed.launch: runs another step in several processes, under Open MPI's mpirun.
#include "launch/launch_step.hpp"

#include <unistd.h>

#include <cstdlib>
#include <sstream>
#include <utility>

#include "gearshift/cpp/exit_status.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/io/scratch_folder.hpp"
#include "gearshift/io/step_output.hpp"
#include "launch/child_process.hpp"
#include "launch/job_environment.hpp"
#include "launch/job_log.hpp"

namespace gs::distributed {
namespace {

constexpr size_t kMaxResultBytes = size_t{1} << 30;

bool IsProgram(const std::string& path) { return IsFile(path) && access(path.c_str(), X_OK) == 0; }

std::string FindMpirun(const StepCall& call) {
  if (call.Has("mpirun")) {
    Require(IsProgram(call.Text("mpirun")), call.Text("mpirun"), " is not a program");
    return call.Text("mpirun");
  }
  const char* search_path = std::getenv("PATH");
  std::istringstream folders(search_path != nullptr ? search_path : "/usr/bin");
  for (std::string folder; std::getline(folders, folder, ':');) {
    if (IsProgram(folder + "/mpirun")) return folder + "/mpirun";
  }
  Fail(GS_NOT_FOUND, "no folder of PATH holds mpirun; install Open MPI (on Debian: apt-get ",
       "install openmpi-bin), or give its path with --mpirun");
}

// Ranks log everything, and this process's log decides what is shown.
std::string RankArguments(const StepCall& call, const std::string& result_file) {
  std::string arguments = StrCat("--verbose", '\0', "--json-file=", result_file, '\0');
  for (const char* const* folder = call.host().table()->plugin_folders; *folder; ++folder) {
    if (access(*folder, F_OK) == 0) arguments += StrCat("--plugin-path=", *folder, '\0');
  }
  for (const std::string& word : call.Texts("step")) arguments += word + '\0';
  return arguments;
}

std::vector<std::string> JobCommand(const StepCall& call, const std::string& arguments_file) {
  const std::string program = call.host().table()->executable_path;
  Require(IsProgram(program), "the ranks need the gearshift command, but there is none at ",
          program);
  const std::string ranks = StrCat(call.Integer("ranks"));
  std::vector<std::string> command = {FindMpirun(call), "--allow-run-as-root", "--oversubscribe"};
  command.insert(command.end(), {"--bind-to", "none"});  // Each rank runs threads of its own.
  command.insert(command.end(), {"--host", "localhost:" + ranks, "-np", ranks});
  command.insert(command.end(), {program, '@' + arguments_file});
  return command;
}

}  // namespace

void LaunchStep(const StepCall& call) {
  Require(std::getenv("OMPI_COMM_WORLD_SIZE") == nullptr,
          "this process is a rank already, so it cannot launch others");
  const ScratchFolder scratch("launch");
  const std::string result_file = scratch.path() + "/result.json";
  // mpirun cannot pass on more than 128 KiB, which is some two thousand requests.
  const std::string arguments_file = scratch.path() + "/arguments";
  ReplaceFile(arguments_file, {RankArguments(call, result_file)});
  const LoopbackLibrary loopback;
  ChildProcess job(JobCommand(call, arguments_file), JobEnvironment(loopback));
  JobLog log(call.host());
  for (std::string output, errors; job.Listen(output, errors); log.Take(errors)) {
    call.Stream(std::exchange(output, {}));
    call.host().ThrowIfCancelled();
  }

  if (IsFile(result_file)) {
    SetResult(call, Json::parse(ReadFile(result_file, kMaxResultBytes)));
    call.SetSummary("");  // The ranks have said it all.
  }
  const std::string complaints = log.Complaints();
  if (job.status() != 0) {
    Fail(job.status() == kExitBadInput ? GS_INVALID_ARGUMENT : GS_FAILED,
         complaints.empty() ? StrCat("mpirun ended with status ", job.status()) : complaints);
  }
  if (!complaints.empty()) call.host().Log(GS_LOG_WARNING, complaints);
}

}  // namespace gs::distributed
