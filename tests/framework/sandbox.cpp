// A temporary folder with plugins made to order, and the real command running in it.
#include "sandbox.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <chrono>
#include <thread>

#include "gearshift/cpp/error.hpp"

namespace gs::testing {

json ManifestOf(const std::string& plugin, const std::string& feature, const std::string& version,
                const json& extra) {
  json manifest = {{"name", plugin}, {"version", "0.1.0"}, {"abi", 1}};
  manifest["features"].push_back(
      {{"name", feature}, {"version", version}, {"interface", "test/1"}});
  manifest.update(extra);
  return manifest;
}

json EchoManifest(const std::string& plugin) {
  return ManifestOf(plugin, "", "", json::parse(R"({
    "option_sets": {"shared": [{"name": "then", "type": "string"},
                               {"name": "gear", "type": "string", "repeated": true}]},
    "features": [{
      "name": "test.echo", "version": "1.2", "interface": "gearshift.step/1",
      "summary": "Returns its options", "include": ["shared"],
      "options": [
        {"name": "text", "type": "string", "positional": true, "required": true, "help": "Any text"},
        {"name": "data", "type": "path", "repeated": true},
        {"name": "output", "type": "path"},
        {"name": "count", "type": "integer", "minimum": -5, "maximum": 100},
        {"name": "ratio", "type": "number"},
        {"name": "effort", "type": "string", "choices": ["quick", "full"], "default": "quick"},
        {"name": "dry_run", "type": "boolean"},
        {"name": "json_text", "type": "string"}],
      "results": [{"name": "text"}, {"name": "data"}, {"name": "output"}, {"name": "count"},
                  {"name": "ratio"}, {"name": "dry_run"}, {"name": "parsed"}]
    }, {
      "name": "test.many", "version": "1.0", "interface": "gearshift.step/1", "include": ["shared"],
      "options": [{"name": "cases", "type": "string", "positional": true, "repeated": true}]
    }]})"));
}

std::string ProbeBytes(const std::string& manifest) {
  static const std::string kProbe = ReadFile(kFixtures + "/probe.so");
  Require(manifest.size() < 4096, "the manifest does not fit");
  std::string bytes = kProbe;
  return bytes.replace(bytes.find("<manifest space>"), manifest.size() + 1, manifest + '\0');
}

pid_t Sandbox::Start(const Words& command) const {
  Words words = {"env", "GEARSHIFT_PLUGIN_PATH=" + plugin_path_};
  words.insert(words.end(), command.begin(), command.end());
  std::vector<char*> argv(words.size() + 1);
  std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addchdir_np(&actions, folder_.path().c_str());
  posix_spawn_file_actions_addopen(&actions, 1, streams_.Write("out", "").c_str(), O_WRONLY, 0);
  posix_spawn_file_actions_addopen(&actions, 2, streams_.Write("err", "").c_str(), O_WRONLY, 0);
  pid_t process = 0;
  const int error = posix_spawnp(&process, argv[0], &actions, nullptr, argv.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  Require(error == 0, "cannot start ", command[0]);
  return process;
}

void Sandbox::AwaitErrorText(const std::string& text) const {
  while (ReadFile(streams_ / "err").find(text) == std::string::npos) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

Finished Sandbox::Finish(pid_t process) const {
  int status = 0;
  waitpid(process, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), ReadFile(streams_ / "out"),
          ReadFile(streams_ / "err")};
}

Finished Sandbox::Gearshift(Words arguments) const {
  arguments.insert(arguments.begin(), kCommand);
  return Finish(Start(arguments));
}

json Sandbox::ResultOf(Words arguments) const {
  arguments.insert(arguments.begin(), "--json");
  const Finished run = Gearshift(arguments);
  Require(run.status == 0, "status ", run.status, ": ", run.err);
  return run.Json();
}

}  // namespace gs::testing
