// A step can do anything, such as empty a folder, so it runs only with options that the user gave.
#include <nlohmann/json.hpp>
#include <set>

#include "gearshift/io/text_file.hpp"
#include "suites.hpp"

namespace gs::conformance {
namespace {

std::set<std::string> DeclaredResults(const Subject& subject) {
  const auto manifest = nlohmann::json::parse(subject->manifest_json);
  std::set<std::string> names;
  for (const nlohmann::json& feature : manifest.at("features")) {
    if (feature.at("name") != subject->name) continue;
    for (const nlohmann::json& result : feature.value("results", nlohmann::json::array())) {
      names.insert(result.at("name").get<std::string>());
    }
  }
  return names;
}

void GivesDeclaredResults(Subject& subject) {
  constexpr size_t kMaxOptionBytes = 1 << 20;
  const std::set<std::string> declared = DeclaredResults(subject);
  for (const char* path : subject.Samples("a file of its options, as a JSON object")) {
    subject.Note(path);
    const auto result = nlohmann::json::parse(
        subject.host().RunStep(subject->name, ReadTextFile(path, kMaxOptionBytes)));
    for (const auto& [key, value] : result.items()) {
      Require(declared.empty() || declared.contains(key), "it sets '", key,
              "', which the \"results\" of its manifest lack");
    }
  }
}

}  // namespace

Suite StepSuite() {
  static constexpr gs_check kChecks[] = {MakeCheck<GivesDeclaredResults>(GS_STEP_ID, "samples")};
  return kChecks;
}

}  // namespace gs::conformance
