// Sorts the files of a MindIE dump by stage, and reads each stage's config.
#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

// What the file does not tell is 0 or empty.
struct MindieConfig {
  size_t layers = 0;  // Rows of a snapshot.
  size_t experts = 0;
  size_t top_k = 0;
  size_t shared_ranks = 0;
  std::string map_file;  // A path on the serving host.

  bool operator==(const MindieConfig&) const = default;
};

struct MindieStage {
  std::string name;
  std::map<size_t, std::string> rank_files;
  std::string config_path;  // Empty without one, like the next.
  std::string placement_path;
  MindieConfig config;
  bool is_one_of_many_ranks = false;  // One file was named, and the dump has others.
};

// Whether a folder holds a rank's load or a deployment file, or a file is named as a rank's.
bool IsMindieDump(const LoadSource& source);

// Throws for two files of one rank, a gap in the ranks, or configs that disagree.
std::vector<MindieStage> FindMindieStages(const LoadSource& source, const LoadSink& sink);

}  // namespace gs::hotspot
