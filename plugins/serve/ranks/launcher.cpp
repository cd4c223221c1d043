#include "ranks/launcher.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <filesystem>
#include <future>

#include "gearshift/io/scratch_folder.hpp"
#include "step/pid_file.hpp"
#include "step/stop_signals.hpp"

namespace gs::serve {
namespace {

// A key that the ranks read as a file, although it is on no disk and in no command line.
class KeyInMemory {
 public:
  explicit KeyInMemory(const std::string& key)
      : file_(fdopen(memfd_create("gearshift-key", MFD_CLOEXEC), "w"), Close) {
    if (!file_ || std::fputs(key.c_str(), file_.get()) < 0 || std::fflush(file_.get()) != 0) {
      Fail(GS_IO_ERROR, "cannot hand the key to the ranks; give it with --api-key-file");
    }
  }

  std::string path() const {
    return std::filesystem::canonical("/proc/self") / "fd" / StrCat(fileno(file_.get()));
  }

 private:
  static void Close(std::FILE* file) { std::fclose(file); }

  std::unique_ptr<std::FILE, void (*)(std::FILE*)> file_;
};

// The host adds a key for each feature whose options the step's own have set.
Json OwnOptions(const StepCall& call) {
  Json own = Json::object();
  const Json all = Json::parse(call.options_json());
  for (const auto& [name, value] : all.items()) {
    if (name.find('.') == std::string::npos) own[name] = value;
  }
  return own;
}

// Not through mpirun, which would kill the ranks a second later.
void PassSignalsOn(const StopSignals& signals, const std::string& pid_file,
                   const std::future<std::string>& job) {
  bool is_draining = false;
  bool is_ending = false;
  while (job.wait_for(std::chrono::milliseconds(50)) == std::future_status::timeout) {
    bool& is_passed = is_draining ? is_ending : is_draining;
    if (is_passed || (is_draining ? !signals.is_impatient() : signals.received() == 0)) continue;
    if (const std::optional<pid_t> leader = PidFile::Read(pid_file)) {
      kill(*leader, is_draining ? SIGINT : SIGTERM);
      is_passed = true;
    }
  }
}

}  // namespace

Json LaunchRanks(const StepCall& call, const std::string& key) {
  const ScratchFolder scratch("serve");
  const std::string pid_file = scratch.path() + "/leader.pid";
  Json options = OwnOptions(call);
  options["pid_file"] = pid_file;
  std::optional<KeyInMemory> handed_key;
  if (options.erase("api_key") + options.erase("api_key_file") > 0) {
    options["api_key_file"] = handed_key.emplace(key).path();
  }
  const std::string launch = JsonText(
      {{"ranks", call.Integer("ranks")}, {"step", {{"uses", "serve.http"}, {"with", options}}}});

  const StopSignals signals;
  const PidFile own_pid(call.Text("pid_file"));
  std::future<std::string> job = std::async(
      std::launch::async, [&] { return call.host().RunStep("distributed.launch", launch); });
  PassSignalsOn(signals, pid_file, job);
  return Json::parse(job.get());
}

}  // namespace gs::serve
