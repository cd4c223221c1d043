// What a plugin says about itself. docs/reference/manifest.md describes the JSON.
#pragma once

#include <string>
#include <vector>

#include "registry/version.hpp"
#include "steps/options.hpp"

namespace gs::framework {

struct StepResult {
  std::string name;
  std::string help;
};

struct Feature {
  std::string name;
  Version version;
  std::string interface;
  std::string summary;
  std::vector<Option> options;  // Its own, and then those of the sets that it includes.
  std::vector<StepResult> results;
  std::vector<RetiredOption> retired_options;
  Strings passes_options_to;  // Each is FEATURE[@VERSION], or the id of an interface.
  Strings libraries;          // Shared libraries that it opens when it is used, such as a driver.
  bool default_verb = false;  // The name of its group alone is a command for this step.
};

// Stands for every feature that implements it, such as all backends.
struct UsedInterface {
  std::string id;
  VersionRange versions;
};

struct Manifest {
  // Throws an error that names the faulty entry.
  static Manifest Parse(std::string_view text);

  std::string name;
  std::string version;
  std::string summary;
  std::vector<Requirement> needs;
  std::vector<Requirement> uses;
  std::vector<UsedInterface> used_interfaces;
  Strings cpu;
  Strings sanitizers;
  std::vector<Feature> features;
};

}  // namespace gs::framework
