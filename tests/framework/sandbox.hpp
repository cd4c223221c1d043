// A temporary folder with plugins made to order, and the real command running in it.
#pragma once

#include <gmock/gmock.h>
#include <sys/types.h>

#include <nlohmann/json.hpp>
#include <string>
#include <vector>

#include "support/temp_dir.hpp"

namespace gs::testing {

using nlohmann::json;
using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using Words = std::vector<std::string>;

inline const std::string kCommand = BUILD_FOLDER "/bin/gearshift";
inline const std::string kExamples = BUILD_FOLDER "/examples";
inline const std::string kFixtures = BUILD_FOLDER "/tests/fixtures";

// A plugin that offers one feature of the interface "test/1". extra is merged in.
json ManifestOf(const std::string& plugin, const std::string& feature,
                const std::string& version = "1.0", const json& extra = json::object());

// A plugin that offers the step test.echo, with options of every kind.
json EchoManifest(const std::string& plugin = "echo");

// The probe plugin, with this text for a manifest.
std::string ProbeBytes(const std::string& manifest);

struct Finished {
  json Json() const { return json::parse(out); }

  int status;  // Minus the signal, if one ended it.
  std::string out;
  std::string err;
};

inline void PrintTo(const Finished& run, std::ostream* out) {
  *out << "status " << run.status << ", saying: " << run.err;
}

class Sandbox : public ::testing::Test {
 protected:
  std::string Install(const std::string& file, const json& manifest) const {
    return folder_.Write(file, ProbeBytes(manifest.dump()));
  }

  // Runs in the folder, with GEARSHIFT_PLUGIN_PATH set to plugin_path_.
  pid_t Start(const Words& command) const;
  void AwaitErrorText(const std::string& text) const;
  Finished Finish(pid_t process) const;
  Finished Gearshift(Words arguments) const;

  // The JSON result of a command that should succeed.
  json ResultOf(Words arguments) const;

  TempDir folder_;
  std::string plugin_path_ = "plugins";

 private:
  TempDir streams_;
};

// A command that ended with this status, and said this on standard error.
MATCHER_P2(Exits, status, text, "") {
  return arg.status == status && arg.err.find(text) != std::string::npos;
}

}  // namespace gs::testing
