// Finds the dumps of SGLang's recorder and of TensorRT-LLM in a folder.
#include "tensors/dump_folder.hpp"

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>

#include "arrays/torch_file.hpp"
#include "dumps/folder_search.hpp"
#include "dumps/text.hpp"
#include "gearshift/expert_load.h"
#include "gearshift/io/files.hpp"
#include "tensors/trtllm_statistics.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kListedDumps = 10;

// Empty for another kind of file.
std::string StartOfPickle(const std::string& path) {
  std::string head = ReadHead(path);
  if (!IsZip(head)) return "";
  try {
    return TorchFile(path).PickleHead();
  } catch (const Error&) {
    // torch.save puts the pickle first and does not compress it, so a file cut short still shows
    // it.
    return IsTorchFile(head) ? head : "";
  }
}

// By the keys in its pickle. A damaged file must not be passed over, or its rank would be missing;
// so the recorder's own names count as well.
std::optional<TensorDump::Kind> RecorderKindOf(const std::string& path) {
  const std::string pickle = StartOfPickle(path);
  const auto has = [&pickle](std::string_view key) { return pickle.find(key) != pickle.npos; };
  if (has("logical_count")) return TensorDump::Kind::kSglangCounts;
  const bool has_records = has("forward_pass_id") || has("last_physical_to_logical_map");
  const bool recorder_name =
      BaseName(path).starts_with("expert_distribution_recorder_") && path.ends_with(".pt");
  if (has_records || recorder_name) return TensorDump::Kind::kSglangPasses;
  return std::nullopt;
}

bool IsOfReader(const std::vector<TensorDump>& dumps, bool as_trtllm) {
  return !dumps.empty() && (dumps[0].kind == TensorDump::Kind::kTrtllm) == as_trtllm;
}

}  // namespace

std::vector<TensorDump> FindTensorDumps(const std::string& folder) {
  std::vector<TensorDump> dumps;
  std::vector<std::string> pass_files;
  std::set<std::string> statistics_folders;
  for (const std::string& path : FindFiles(folder)) {
    if (StatisticsRank(BaseName(path))) {
      statistics_folders.insert(FolderOf(path));
    } else if (const auto kind = RecorderKindOf(path); kind == TensorDump::Kind::kSglangPasses) {
      pass_files.push_back(path);
    } else if (kind) {
      dumps.push_back({*kind, {path}});
    }
  }
  if (!pass_files.empty()) dumps.push_back({TensorDump::Kind::kSglangPasses, pass_files});
  for (const std::string& statistics : statistics_folders) {
    // A TensorRT-LLM checkpoint has files of the same names, beside a config.json.
    if (IsFile(statistics + "/meta_info.json") || !IsFile(statistics + "/config.json")) {
      dumps.push_back({TensorDump::Kind::kTrtllm, {statistics}});
    }
  }
  return dumps;
}

// A folder of several dumps is claimed above all, so that it is refused before another reader takes
// one part of it for the whole. One reader does so, since a tie would hide its list of the dumps.
int32_t RecognizeTensorFolder(const std::string& folder, bool as_trtllm) {
  const std::vector<TensorDump> dumps = FindTensorDumps(folder);
  if (dumps.size() > 1) return as_trtllm ? GS_NOT_RECOGNIZED : GS_RECOGNIZED + 1;
  return IsOfReader(dumps, as_trtllm) ? GS_RECOGNIZED : GS_NOT_RECOGNIZED;
}

TensorDump OnlyTensorDump(const std::string& folder, bool as_trtllm) {
  const std::vector<TensorDump> dumps = FindTensorDumps(folder);
  Require(dumps.size() > 1 || IsOfReader(dumps, as_trtllm), folder, ": it holds no dump of ",
          as_trtllm ? "TensorRT-LLM" : "SGLang's recorder");
  std::string list;
  for (const TensorDump& dump : dumps | std::views::take(kListedDumps)) {
    list += StrCat("\n  ", dump.paths.front());
    if (dump.paths.size() > 1) list += " (the other ranks are read with it)";
  }
  Require(dumps.size() == 1, folder,
          ": it holds several dumps, which are not to be mixed. Name one of them, such as:", list);
  return dumps.front();
}

std::vector<std::string> PassFilesBeside(const std::string& path) {
  const std::string folder = FolderOf(path);
  std::vector<std::string> files;
  for (const std::string& name : ListFolder(folder)) {
    std::string other = StrCat(folder, '/', name);
    if (IsFile(other) && RecorderKindOf(other) == TensorDump::Kind::kSglangPasses) {
      files.push_back(std::move(other));
    }
  }
  return files;
}

}  // namespace gs::hotspot
