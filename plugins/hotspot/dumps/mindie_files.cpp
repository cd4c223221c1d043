// Sorts the files of a MindIE dump by stage, and reads each stage's config.
#include "dumps/mindie_files.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <set>

#include "dumps/folder_search.hpp"
#include "dumps/json_file.hpp"
#include "dumps/readers.hpp"
#include "dumps/text.hpp"
#include "gearshift/io/files.hpp"

namespace gs::hotspot {
namespace {

using Paths = std::vector<std::string>;

constexpr std::array<std::string_view, 2> kMindieStages = {"prefill", "decode"};
constexpr std::string_view kMindieConfigName = "model_gen_config.json";
constexpr size_t kMaxRankDigits = 5;

// STAGE_[topk_]RANK[_bak].csv
struct RankFileName {
  std::string_view stage;
  size_t rank = 0;
  bool is_routing = false;
  bool is_copy = false;

  bool is_load() const { return !is_routing && !is_copy; }
};

std::optional<RankFileName> ParseRankFileName(const std::string& path) {
  std::string_view rest = std::string_view(path).substr(path.rfind('/') + 1);
  const auto take = [&rest](std::string_view word) {
    const bool is_next = rest.starts_with(word);
    if (is_next) rest.remove_prefix(word.size());
    return is_next;
  };
  const auto* stage = std::ranges::find_if(kMindieStages, take);
  if (stage == kMindieStages.end() || !take("_")) return std::nullopt;
  RankFileName name{.stage = *stage, .is_routing = take("topk_")};
  const auto digits =
      static_cast<size_t>(std::from_chars(rest.begin(), rest.end(), name.rank).ptr - rest.begin());
  rest.remove_prefix(digits);
  name.is_copy = take("_bak");
  if (digits == 0 || digits > kMaxRankDigits || rest != ".csv") return std::nullopt;
  return name;
}

std::string DeploymentName(std::string_view stage) {
  return StrCat(stage, "_global_deployment.json");
}

Paths FilesNamed(const Paths& files, std::string_view name) {
  Paths named;
  std::ranges::copy_if(files, std::back_inserter(named),
                       [&](const std::string& path) { return path.ends_with(StrCat('/', name)); });
  return named;
}

// The file of this name in a folder, or in the nearest above it, up to the root.
std::string NearestFile(std::string folder, const std::string& root, std::string_view name) {
  for (;; folder = FolderOf(folder)) {
    if (std::string path = StrCat(folder, '/', name); IsFile(path)) return path;
    if (folder.size() <= root.size()) return "";
  }
}

bool HasOtherRanks(const std::string& path, const RankFileName& name) {
  return std::ranges::any_of(ListFolder(FolderOf(path)), [&](const std::string& file) {
    const std::optional<RankFileName> other = ParseRankFileName(file);
    return other && other->is_load() && other->stage == name.stage && other->rank != name.rank;
  });
}

MindieConfig ReadMindieConfig(const std::string& path) {
  const JsonFile json(path);
  const JsonValue root = json.root();
  MindieConfig config;
  config.layers = static_cast<size_t>(root.Member("num_moe_layers").Integer(1, GS_MAX_LOAD_CELLS));
  if (const std::optional<JsonValue> experts = root.Find("num_of_experts")) {
    config.experts = static_cast<size_t>(experts->Integer(1, GS_MAX_LOAD_CELLS));
  }
  if (const std::optional<JsonValue> selected = root.Find("num_of_selected_experts")) {
    for (const JsonValue& top_k :
         selected->is_list() ? selected->Items() : std::vector{*selected}) {
      config.top_k = static_cast<size_t>(top_k.Integer(0, INT32_MAX));
    }
  }
  if (const std::optional<JsonValue> shared = root.Find("num_dangling_shared_experts")) {
    config.shared_ranks =
        static_cast<size_t>(std::max<int64_t>(shared->Integer(INT32_MIN, INT32_MAX), 0));
  }
  if (const std::optional<JsonValue> map = root.Find("eplb_expert_map_file")) {
    config.map_file = map->Text();
  }
  return config;
}

// Shared-expert ranks are never read, so all of their files may be absent.
void RequireNoRankGap(const MindieStage& stage) {
  const size_t first = stage.rank_files.begin()->first;
  size_t expected = first == stage.config.shared_ranks ? first : 0;
  for (const auto& [rank, path] : stage.rank_files) {
    Require(rank == expected, FolderOf(path), ": there is a gap in the ranks: ", stage.name, '_',
            expected, ".csv is missing, but ", BaseName(path), " is there");
    ++expected;
  }
}

class StageFinder {
 public:
  StageFinder(std::string root, Paths files, const StatedFacts& stated, const LoadSink& sink)
      : root_(std::move(root)), files_(std::move(files)), stated_(stated), sink_(sink) {}

  MindieStage Find(std::string_view name) const {
    MindieStage stage;
    stage.name = name;
    for (const std::string& path : files_) {
      const std::optional<RankFileName> file = ParseRankFileName(path);
      if (!file || !file->is_load() || file->stage != name) continue;
      const auto [other, is_new] = stage.rank_files.emplace(file->rank, path);
      Require(is_new, "two files for ", name, " rank ", file->rank, ": ", other->second, " and ",
              path, "; import one dump at a time");
    }
    AddConfig(stage);
    if (!stage.rank_files.empty()) RequireNoRankGap(stage);
    AddPlacement(stage);
    return stage;
  }

  // Each host of a cluster may have brought a folder of its own.
  void AddConfig(MindieStage& stage) const {
    std::set<std::string> folders;
    for (const auto& [rank, path] : stage.rank_files) folders.insert(FolderOf(path));
    for (const std::string& folder : folders) {
      std::string path = NearestFile(folder, root_, kMindieConfigName);
      if (path.empty()) path = StrayConfig();
      if (path.empty()) continue;
      const MindieConfig config = ReadMindieConfig(path);
      Require(stage.config_path.empty() || config == stage.config, "the ", stage.name, " configs ",
              stage.config_path, " and ", path, " disagree");
      stage.config_path = path;
      stage.config = config;
    }
  }

  void AddPlacement(MindieStage& stage) const {
    if (stated_.recorded_under && !stage.rank_files.empty()) {
      stage.placement_path = stated_.placement_path();
      return;
    }
    const std::string& map_file = stage.config.map_file;
    if (!map_file.empty()) stage.placement_path = FindBeside(stage, BaseName(map_file));
    if (!stage.placement_path.empty()) return;
    stage.placement_path = FindBeside(stage, DeploymentName(stage.name));
    if (map_file.empty() || stage.placement_path.empty()) return;
    sink_.Warn(stage.config_path, ": it names the placement ", Excerpt(BaseName(map_file)),
               ", which is not beside the dump; using ", stage.placement_path);
  }

 private:
  // The only config of the dump, if it belongs to no other folder's load.
  std::string StrayConfig() const {
    const Paths configs = FilesNamed(files_, kMindieConfigName);
    if (configs.size() != 1) return "";
    const bool is_taken = std::ranges::any_of(files_, [&](const std::string& path) {
      return ParseRankFileName(path) && FolderOf(path) == FolderOf(configs[0]);
    });
    return is_taken ? "" : configs[0];
  }

  std::string FindBeside(const MindieStage& stage, const std::string& name) const {
    const std::string folder =
        stage.rank_files.empty() ? root_ : FolderOf(stage.rank_files.begin()->second);
    if (!stage.rank_files.empty()) {
      if (std::string nearest = NearestFile(folder, root_, name); !nearest.empty()) return nearest;
    }
    if (const Paths named = FilesNamed(files_, name); !named.empty()) {
      Require(named.size() == 1, "two placements for ", stage.name, ": ", named.front(), " and ",
              named.back(), "; import one at a time");
      return named.front();
    }
    if (stage.rank_files.empty()) return "";
    // The folder given may be a stage's, and a placement that the config names may lie beside the
    // dump's own folder. Any other file up there could be another run's.
    int levels = BaseName(root_) == stage.name ? 1 : 0;
    if (name == BaseName(stage.config.map_file)) ++levels;
    for (std::string above = root_; levels > 0; --levels) {
      above += "/..";
      if (std::string path = StrCat(above, '/', name); IsFile(path)) return path;
    }
    return "";
  }

  std::string root_;
  Paths files_;
  const StatedFacts& stated_;
  const LoadSink& sink_;
};

MindieStage StageOfOneFile(const LoadSource& source, const LoadSink& sink) {
  const std::string& path = source.path;
  const std::optional<RankFileName> name = ParseRankFileName(path);
  if (!name) Fail(GS_INVALID_ARGUMENT, path, ": MindIE names a rank's file STAGE_RANK.csv");
  Require(!name->is_routing, path, ": it holds routing samples and no load; import its folder");
  MindieStage stage;
  stage.name = name->stage;
  stage.rank_files[name->rank] = path;
  stage.is_one_of_many_ranks = name->rank > 0 || HasOtherRanks(path, *name);
  const StageFinder finder(FolderOf(path), {}, source.stated, sink);
  finder.AddConfig(stage);
  if (!stage.is_one_of_many_ranks) finder.AddPlacement(stage);
  return stage;
}

}  // namespace

// A lone decode_4096.csv is more likely somebody's own table.
bool IsMindieDump(const LoadSource& source) {
  if (!source.is_folder) {
    const std::optional<RankFileName> name = ParseRankFileName(source.path);
    return name && (name->rank == 0 || HasOtherRanks(source.path, *name) ||
                    IsFile(StrCat(FolderOf(source.path), '/', kMindieConfigName)));
  }
  return std::ranges::any_of(FindFiles(source.path), [](const std::string& path) {
    const std::optional<RankFileName> name = ParseRankFileName(path);
    return name ? name->is_load() : std::ranges::any_of(kMindieStages, [&](std::string_view stage) {
      return BaseName(path) == DeploymentName(stage);
    });
  });
}

std::vector<MindieStage> FindMindieStages(const LoadSource& source, const LoadSink& sink) {
  if (!source.is_folder) return {StageOfOneFile(source, sink)};
  std::vector<std::string> skipped;
  Paths files = FindFiles(source.path, [&](const std::string& cause) { skipped.push_back(cause); });
  SendWarnings(skipped, sink);
  const StageFinder finder(WithoutTrailingSlashes(source.path), std::move(files), source.stated,
                           sink);
  std::vector<MindieStage> stages;
  for (const std::string_view name : kMindieStages) {
    MindieStage stage = finder.Find(name);
    if (!stage.rank_files.empty() || !stage.placement_path.empty())
      stages.push_back(std::move(stage));
  }
  return stages;
}

}  // namespace gs::hotspot
