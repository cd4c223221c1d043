// Architectures, on the user's small checkpoints and the outputs that they are expected to give.
#include <cmath>
#include <nlohmann/json.hpp>

#include "gearshift/draft/architecture.h"
#include "gearshift/io/files.hpp"
#include "gearshift/io/npy.hpp"
#include "suites.hpp"

namespace gs::conformance {
namespace {

void RequireNearOutput(const std::string& found_path, const std::string& expected_path) {
  constexpr size_t kMaxOutputBytes = size_t{1} << 30;
  constexpr float kTolerance = 1e-3F;
  const HostTensor found = DecodeNpy(ReadFile(found_path, kMaxOutputBytes));
  const HostTensor expected = DecodeNpy(ReadFile(expected_path, kMaxOutputBytes));
  Require(found.type == GS_FLOAT32 && expected.type == GS_FLOAT32, "only float32 is compared");
  Require(found.shape == expected.shape, "the shape is ", found.shape, ", not ", expected.shape);
  const auto ours = Elements<const float>(found.view());
  const auto theirs = Elements<const float>(expected.view());
  for (size_t i = 0; i < ours.size(); ++i) {
    Require(std::abs(ours[i] - theirs[i]) <= kTolerance * (1 + std::abs(theirs[i])), "element ", i,
            " is ", ours[i], ", not ", theirs[i]);
  }
}

void RequireItsOwnCheckpoint(const Subject& subject, const std::string& folder) {
  const auto described = nlohmann::json::parse(
      subject.host().RunStep("checkpoint.inspect", nlohmann::json{{"model", folder}}.dump()));
  const std::string name = "architecture." + described.at("architecture").get<std::string>();
  const auto plain = [](char letter) { return letter == '-' ? '_' : letter; };
  Require(std::ranges::equal(name, std::string_view(subject->name), {}, plain, plain), folder,
          " is a checkpoint of ", name);
}

void RunsItsCheckpoints(Subject& subject) {
  for (const std::string folder : subject.Samples("a checkpoint with request/ and expected/")) {
    subject.Note(folder);
    RequireItsOwnCheckpoint(subject, folder);
    const nlohmann::json options = {
        {"model", folder}, {"data", folder + "/request"}, {"output", subject->scratch_folder}};
    subject.host().RunStep("model.infer", options.dump());
    const std::vector<std::string> outputs = ListFolder(folder + "/expected");
    Require(!outputs.empty(), folder, "/expected is empty");
    for (const std::string& name : outputs) {
      const std::string expected = StrCat(folder, "/expected/", name);
      WithContext(
          [&] { RequireNearOutput(StrCat(subject->scratch_folder, "/request/", name), expected); },
          expected);
    }
  }
}

}  // namespace

Suite ArchitectureSuite() {
  static constexpr gs_check kChecks[] = {
      MakeCheck<RunsItsCheckpoints>(GS_ARCHITECTURE_ID, "samples")};
  return kChecks;
}

}  // namespace gs::conformance
