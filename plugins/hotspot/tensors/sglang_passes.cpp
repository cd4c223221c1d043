// SGLang's recorder in the modes per_pass and per_token, which write a file for each rank.
#include "tensors/sglang_passes.hpp"

#include <algorithm>
#include <list>
#include <map>
#include <set>

#include "arrays/torch_file.hpp"
#include "dumps/dense_layers.hpp"
#include "dumps/placement_formats.hpp"
#include "gearshift/io/files.hpp"
#include "tensors/rank_files.hpp"

namespace gs::hotspot {
namespace {

constexpr std::string_view kRecordsKey = "records";
constexpr std::string_view kSlotCountsKey = "global_physical_count";

PickleValue RequiredMember(const Pickle& pickle, PickleValue dict, std::string_view key) {
  const std::optional<PickleValue> value = pickle.Find(dict, key);
  if (!value) Fail(GS_INVALID_ARGUMENT, "it has no '", key, "'");
  return *value;
}

// One rank's file. Its counts stay on disk until they are asked for.
class PassRecording {
 public:
  explicit PassRecording(const std::string& path) : path_(path), file_(path) {
    const Pickle pickle = file_.ReadPickle();
    map_ = Matrix(pickle, pickle.root(), kSglangRecordedMapKey);
    const auto records =
        pickle.Sequence(RequiredMember(pickle, pickle.root(), kRecordsKey), kRecordsKey);
    Require(records.size() <= kMaxPassRecords, "it has more than ", kMaxPassRecords, " records");
    for (size_t i = 0; i < records.size(); ++i) {
      WithContext([&] { AddRecord(pickle, records[i]); }, "record ", i);
    }
  }

  const std::string& path() const { return path_; }
  const std::set<size_t>& ranks() const { return ranks_; }
  const std::multimap<int64_t, TorchTensor>& records() const { return records_; }
  size_t layers() const { return map_.layout.layers.size; }
  size_t slots() const { return map_.layout.columns.size; }

  bool OverlapsInTime(const PassRecording& other) const {
    return records_.empty() || other.records_.empty() ||
           (records_.begin()->first <= other.records_.rbegin()->first &&
            other.records_.begin()->first <= records_.rbegin()->first);
  }

  // The expert in each slot of each layer.
  std::vector<uint32_t> ReadMap() const {
    std::vector<uint32_t> experts;
    const auto take = [&](std::span<const double> ids) {
      for (const double id : ids) {
        Require(id < static_cast<double>(slots()), "expert ", static_cast<int64_t>(id),
                " cannot be in a layer of ", slots(), " slots");
        experts.push_back(static_cast<uint32_t>(id));
      }
    };
    WithContext([&] { file_.ForEachMatrix(map_, take); }, path_, ": ", kSglangRecordedMapKey);
    return experts;
  }

  // With two-batch overlap, a pass has several records.
  void ForEachRecord(int64_t pass, const MatrixVisitor& visit) const {
    for (auto [record, end] = records_.equal_range(pass); record != end; ++record) {
      const TorchTensor& counts = record->second;
      WithContext([&] { file_.ForEachMatrix(counts, visit); }, path_, ": pass ", pass);
    }
  }

 private:
  TorchTensor Matrix(const Pickle& pickle, PickleValue dict, std::string_view key) {
    const PickleValue value = RequiredMember(pickle, dict, key);
    TorchTensor tensor = WithContext([&] { return file_.Tensor(pickle, value); }, key);
    Require(!tensor.layout.has_windows, key, " has 3 axes; expected [layers, slots]");
    return tensor;
  }

  void AddRecord(const Pickle& pickle, PickleValue record) {
    const auto integer = [&](std::string_view key) {
      const int64_t number = Pickle::Integer(RequiredMember(pickle, record, key), key);
      Require(number >= 0, key, " is negative");
      return number;
    };
    TorchTensor counts = Matrix(pickle, record, kSlotCountsKey);
    const CountTensor& layout = counts.layout;
    Require(layout.layers.size == layers() && layout.columns.size == slots(), kSlotCountsKey,
            " is ", layout.layers.size, " by ", layout.columns.size, ", but ",
            kSglangRecordedMapKey, " is ", layers(), " by ", slots());
    ranks_.insert(integer("rank"));
    records_.emplace(integer("forward_pass_id"), std::move(counts));
  }

  std::string path_;
  TorchFile file_;
  TorchTensor map_;
  std::set<size_t> ranks_;
  std::multimap<int64_t, TorchTensor> records_;  // By forward pass.
};

using PassRecordings = std::list<PassRecording>;

PassRecordings OpenRecordings(const std::vector<std::string>& paths, const LoadSink& sink) {
  PassRecordings recordings;
  size_t records = 0;
  for (const std::string& path : paths) {
    WithContext([&] { records += recordings.emplace_back(path).records().size(); }, path);
    Require(records <= kMaxPassRecords, path, ": with it the ranks have more than ",
            kMaxPassRecords, " records");
    sink.Progress(0);
  }
  return recordings;
}

std::vector<RankFile> RanksOf(const PassRecordings& recordings) {
  std::vector<RankFile> files;
  for (const PassRecording& recording : recordings) {
    for (const size_t rank : recording.ranks()) files.push_back({rank, recording.path()});
  }
  return files;
}

std::vector<uint32_t> CommonMap(const PassRecordings& recordings) {
  const PassRecording& first = recordings.front();
  std::vector<uint32_t> map = first.ReadMap();
  for (const PassRecording& other : recordings) {
    Require(other.layers() == first.layers() && other.slots() == first.slots(), other.path(),
            " has ", other.layers(), " layers of ", other.slots(), " slots, but ", first.path(),
            " has ", first.layers(), " of ", first.slots());
    Require(other.ReadMap() == map, other.path(), " and ", first.path(), " differ in ",
            kSglangRecordedMapKey, ", so they are not from one recording");
  }
  return map;
}

// Returns the passes of all ranks.
std::set<int64_t> CheckRanks(const PassRecordings& recordings, const LoadSink& sink) {
  const std::vector<RankFile> ranks = RanksOf(recordings);
  Require(!ranks.empty(), recordings.front().path(),
          ": it has no records; record again while the server handles requests");
  RequireEachRankOnce(ranks);
  if (ranks.size() == 1) {
    sink.Warn(ranks[0].path, ": only rank 0 was found. If the server had more ranks, their load ",
              "is missing: put their files beside this one");
  }
  std::set<int64_t> passes;
  for (const PassRecording& recording : recordings) {
    for (const auto& [pass, counts] : recording.records()) passes.insert(pass);
  }
  for (const PassRecording& recording : recordings) {
    const auto lacking = std::ranges::count_if(
        passes, [&recording](int64_t pass) { return !recording.records().contains(pass); });
    if (lacking > 0) {
      sink.Warn(recording.path(), ": it lacks ", lacking, " of the ", passes.size(),
                " passes, which count the other ranks alone");
    }
  }
  return passes;
}

void SendPasses(const PassRecordings& recordings, const LoadSink& sink) {
  const std::set<int64_t> passes = CheckRanks(recordings, sink);
  const std::vector<uint32_t> map = CommonMap(recordings);
  const size_t layers = recordings.front().layers();
  const size_t slots = recordings.front().slots();
  const size_t experts = size_t{std::ranges::max(map)} + 1;
  for (size_t cell = 0; cell < map.size(); ++cell) {
    if (map[cell] == cell % slots % experts) continue;
    sink.Warn(recordings.front().path(), ": the server's placement was not the contiguous one. ",
              "To plan from it, give this file with --from too");
    break;
  }

  const auto for_each_pass = [&](const MatrixVisitor& visit) {
    std::vector<double> load(layers * experts);
    const MatrixVisitor fold = [&](std::span<const double> counts) {
      for (size_t layer = 0; layer < layers; ++layer) {
        for (size_t cell = layer * slots; cell < (layer + 1) * slots; ++cell) {
          load[layer * experts + map[cell]] += counts[cell];
        }
      }
    };
    for (const int64_t pass : passes) {
      std::ranges::fill(load, 0);
      for (const PassRecording& recording : recordings) recording.ForEachRecord(pass, fold);
      visit(load);
    }
  };
  StreamExpertLoad({passes.size(), layers, experts, for_each_pass}, sink);
}

// Each rank puts its own clock's time in its file's name.
std::string WithoutNumbers(const std::string& path) {
  std::string name = BaseName(path);
  std::erase_if(name, [](char c) { return (c >= '0' && c <= '9') || c == '.'; });
  return name;
}

std::string BeforeRank(const std::string& path) {
  const std::string name = BaseName(path);
  return name.substr(0, name.rfind('_'));
}

}  // namespace

bool IsPassRecording(const Pickle& pickle) {
  return pickle.Find(pickle.root(), kRecordsKey).has_value();
}

void ReadPassRecordings(const std::vector<std::string>& paths, const LoadSink& sink) {
  SendPasses(OpenRecordings(paths, sink), sink);
}

void ReadPassRecordingOf(const std::string& path, const std::vector<std::string>& candidates,
                         const LoadSink& sink) {
  std::vector<std::string> paths = {path};
  std::ranges::copy_if(candidates, std::back_inserter(paths), [&path](const std::string& other) {
    return BaseName(other) != BaseName(path) && WithoutNumbers(other) == WithoutNumbers(path);
  });
  PassRecordings recordings = OpenRecordings(paths, sink);
  const PassRecording& given = recordings.front();
  recordings.remove_if([&given](const auto& other) { return !given.OverlapsInTime(other); });

  // Recordings of different servers overlap too. Their names may still tell them apart.
  std::set<size_t> ranks;
  for (const RankFile& file : RanksOf(recordings)) ranks.insert(file.rank);
  const auto named_alike = [&path](const PassRecording& other) {
    return BeforeRank(other.path()) == BeforeRank(path);
  };
  if (std::ranges::count_if(recordings, named_alike) == std::ssize(ranks)) {
    recordings.remove_if(std::not_fn(named_alike));
  }
  if (recordings.size() > 1) {
    sink.Warn(path, ": this is one rank of a recording, so it is summed with the ",
              recordings.size() - 1, " other(s) beside it");
  }
  SendPasses(recordings, sink);
}

}  // namespace gs::hotspot
