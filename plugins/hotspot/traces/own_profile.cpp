#include "traces/own_profile.hpp"

#include <map>
#include <numeric>

#include "dumps/json_file.hpp"
#include "gearshift/cpp/byte_order_mark.hpp"
#include "store/checks.hpp"
#include "traces/json_scanner.hpp"
#include "traces/trace_json.hpp"

namespace gs::hotspot {
namespace {

constexpr const char* kProfileVersionKey = "gearshift_profile";
constexpr int64_t kProfileVersion = 1;

using TimesByExpert = std::vector<double>;
using TimesByRank = std::map<size_t, TimesByExpert>;

std::string TotalsOfProfile(const std::string& path) {
  JsonScanner scanner(path);
  scanner.Accept(kUtf8Mark);
  Require(scanner.Accept("{"), "byte ", scanner.offset(), ": expected an object");
  scanner.SkipToMember("\"otherData\"");
  const std::optional<std::string_view> totals = scanner.TakeValue();
  if (!totals) Fail(GS_INVALID_ARGUMENT, "it ends inside \"otherData\"");
  return std::string(*totals);
}

// By the node's index, which orders the layers. A rank lacks those that it never served.
std::map<int64_t, TimesByRank> ReadExpertTimes(const std::vector<JsonValue>& ranks) {
  std::map<int64_t, TimesByRank> layers;
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    const JsonValue number = ranks[rank].Member("rank");
    number.Require(static_cast<size_t>(number.Integer(0, kMaxRanks)) == rank, "rank ", rank,
                   " is missing");
    for (const JsonValue& layer : ranks[rank].Member("moe_layers").Items()) {
      TimesByExpert& times = layers[layer.Member("node_index").Integer(0, UINT32_MAX)][rank];
      layer.Require(times.empty(), "this node is listed twice");
      for (const JsonValue& ns : layer.Member("expert_ns").Items()) times.push_back(ns.Count());
      layer.Require(!times.empty(), "it has no experts");
    }
  }
  return layers;
}

}  // namespace

int32_t OwnProfileReader::Recognize(const LoadSource& source) {
  // Surer than the reader that takes any Chrome trace.
  const bool is_ours = !source.is_folder && HeadHasJsonKey(source.head, kProfileVersionKey);
  return is_ours ? GS_RECOGNIZED + 1 : GS_NOT_RECOGNIZED;
}

void OwnProfileReader::Read(const LoadSource& source, const LoadSink& sink) {
  Require(!source.is_folder, source.path, ": this is a folder; give the profile's file");
  const JsonFile totals(source.path + ": otherData", TotalsOfProfile(source.path));
  const JsonValue version = totals.root().Member(kProfileVersionKey);
  version.Require(version.Integer(1, INT32_MAX) == kProfileVersion,
                  "this release reads only version ", kProfileVersion);
  const std::vector<JsonValue> ranks = totals.root().Member("ranks").Items();
  const std::map<int64_t, TimesByRank> layers = ReadExpertTimes(ranks);
  Require(!layers.empty(), "no expert ran in this profile; is the model a dense one?");

  LoadShape shape{.layers = layers.size()};
  if (ranks.size() == 1) {
    shape.flags = GS_LOAD_TIMES;
    for (const auto& [node, by_rank] : layers) {
      shape.columns = shape.experts = std::max(shape.experts, by_rank.at(0).size());
    }
  } else {
    shape.kind = GS_COLUMNS_RANK_TIME;
    shape.columns = shape.ranks = ranks.size();
  }
  sink.BeginLoad(shape);

  std::vector<double> window(shape.cells());
  double* row = window.data();
  for (const auto& [node, by_rank] : layers) {
    for (const auto& [rank, times] : by_rank) {
      if (ranks.size() == 1) {
        std::ranges::copy(times, row);
      } else {
        row[rank] = std::reduce(times.begin(), times.end());
      }
    }
    row += shape.columns;
  }
  sink.AddWindow(window);
}

}  // namespace gs::hotspot
