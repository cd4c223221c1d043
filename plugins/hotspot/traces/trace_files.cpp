// A trace does not hold its rank, and the profiler exports one rank's run in several forms:
//
//   worker_ascend_pt/profiler_info_3.json
//   worker_ascend_pt/ASCEND_PROFILER_OUTPUT/trace_view.json
//   worker_ascend_pt/ASCEND_PROFILER_OUTPUT/ascend_pytorch_profiler_3.db
//   worker_ascend_pt/PROF_000001_20250320/msprof_20250320.db
#include "traces/trace_files.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <map>
#include <set>

#include "dumps/folder_search.hpp"
#include "dumps/text.hpp"
#include "gearshift/io/files.hpp"
#include "tensors/rank_files.hpp"
#include "traces/profiler_database.hpp"
#include "traces/trace_json.hpp"

namespace gs::hotspot {
namespace {

constexpr std::string_view kDecimalDigits = "0123456789";
constexpr size_t kMaxRankDigits = 4;  // A longer number is a date or a process id.

using MaybeRank = std::optional<size_t>;

struct FoundTrace {
  TraceFile file;
  std::string run;  // The folder of one rank's exports, where the profiler's layout shows it.
  size_t preference = 0;
  MaybeRank rank;
};

// Each run of digits that is short enough for a rank, with the text before it.
template <typename Visit>
void ForEachShortNumber(std::string_view text, const Visit& visit) {
  for (size_t at = text.find_first_of(kDecimalDigits); at != text.npos;) {
    const size_t end = std::min(text.find_first_not_of(kDecimalDigits, at), text.size());
    size_t number = 0;
    std::from_chars(text.data() + at, text.data() + end, number);
    if (end - at <= kMaxRankDigits) visit(text.substr(0, at), number);
    at = text.find_first_of(kDecimalDigits, end);
  }
}

// The last number that follows one of the words.
MaybeRank NumberAfter(std::string_view text, std::initializer_list<std::string_view> words) {
  MaybeRank last;
  ForEachShortNumber(text, [&](std::string_view before, size_t number) {
    if (before.ends_with('_') || before.ends_with('-')) before.remove_suffix(1);
    if (std::ranges::any_of(words, [&](auto word) { return before.ends_with(word); }))
      last = number;
  });
  return last;
}

// Of one run's exports, the first of these is read.
constexpr std::string_view kExportNames[] = {"trace_view", "ascend_pytorch_profiler", "msprof_"};
constexpr size_t kOtherExport = std::size(kExportNames) * 2;

size_t PreferenceOf(const TraceFile& file) {
  const std::string name = BaseName(file.path);
  const auto* known =
      std::ranges::find_if(kExportNames, [&name](auto start) { return name.starts_with(start); });
  if (known == std::end(kExportNames)) return kOtherExport;
  // msprof may cut its JSON into slices, but never its database.
  return (known - kExportNames) * 2 + (file.format == TraceFile::Format::kJson ? 1 : 0);
}

// Maps the folder of each run to the rank that the profiler noted there.
std::map<std::string, MaybeRank> FindRuns(const std::vector<std::string>& paths) {
  std::map<std::string, MaybeRank> runs;
  std::set<std::string> shared;
  for (const std::string& path : paths) {
    const std::string folder = FolderOf(path);
    if (BaseName(folder) == "ASCEND_PROFILER_OUTPUT") runs.try_emplace(FolderOf(folder));
    if (const MaybeRank rank = NumberAfter(BaseName(path), {"profiler_info"})) {
      if (runs[folder]) shared.insert(folder);
      runs[folder] = rank;
    }
  }
  for (const std::string& folder : shared) runs.erase(folder);
  return runs;
}

FoundTrace Describe(const TraceFile& file, const std::string& top,
                    const std::map<std::string, MaybeRank>& runs) {
  FoundTrace trace{file, "", PreferenceOf(file),
                   NumberAfter(BaseName(file.path), {"ascend_pytorch_profiler"})};
  for (size_t end = top.size(); end != std::string::npos; end = file.path.find('/', end + 1)) {
    const std::string folder = file.path.substr(0, end);
    if (const auto run = runs.find(folder); run != runs.end()) {
      trace.run = folder;
      if (!trace.rank) trace.rank = run->second;
    } else if (trace.run.empty() && BaseName(folder).starts_with("PROF_")) {
      trace.run = folder;
    }
  }
  if (!trace.rank) trace.rank = NumberAfter(file.path.substr(top.size()), {"rank", "Rank", "RANK"});
  return trace;
}

bool IsLesserExport(const FoundTrace& trace, const FoundTrace& kept) {
  const bool both_ranked = trace.rank && kept.rank;
  if (both_ranked && trace.rank != kept.rank) return false;
  if (!trace.run.empty() || !kept.run.empty()) {
    return trace.run == kept.run && trace.preference != kept.preference;
  }
  if (trace.file.format == kept.file.format) return false;
  const auto before_last = [](std::string_view path, char c) {
    return path.substr(0, path.rfind(c));
  };
  const char last = trace.preference == kOtherExport ? '.' : '/';
  return both_ranked || before_last(trace.file.path, last) == before_last(kept.file.path, last);
}

std::vector<FoundTrace> OnePerRun(std::vector<FoundTrace> traces) {
  std::ranges::sort(traces, {}, [](const FoundTrace& trace) {
    return std::tie(trace.preference, trace.file.path);
  });
  std::vector<FoundTrace> kept;
  for (FoundTrace& trace : traces) {
    const auto better =
        std::ranges::find_if(kept, [&](const auto& other) { return IsLesserExport(trace, other); });
    if (better == kept.end()) {
      kept.push_back(std::move(trace));
    } else if (!better->rank) {
      better->rank = trace.rank;
    }
  }
  return kept;
}

// For names such as worker_0 and trace-1.json, which are taken for ranks if they count from 0.
bool RankByLastNumber(std::vector<FoundTrace>& traces, const std::string& top) {
  std::set<MaybeRank> numbers;
  for (FoundTrace& trace : traces) {
    trace.rank = NumberAfter(trace.file.path.substr(top.size()), {""});
    numbers.insert(trace.rank);
  }
  return numbers.size() == traces.size() && *numbers.begin() == 0;
}

void NumberUnrankedTraces(std::vector<FoundTrace>& traces, const std::string& top,
                          const LoadSink& sink) {
  const auto has_rank = [](const FoundTrace& trace) { return trace.rank.has_value(); };
  const auto unranked = std::ranges::find_if_not(traces, has_rank);
  if (unranked == traces.end()) return;
  Require(std::ranges::none_of(traces, has_rank), unranked->file.path,
          ": nothing tells this trace's rank, though the others in ", top,
          " have one; put rank_N in its name, or move it away");
  if (RankByLastNumber(traces, top)) return;

  std::ranges::sort(traces, [](const FoundTrace& a, const FoundTrace& b) {
    return strverscmp(a.file.path.c_str(), b.file.path.c_str()) < 0;
  });
  for (size_t rank = 0; rank < traces.size(); ++rank) traces[rank].rank = rank;
  sink.Warn(top, ": nothing tells the ranks of its ", traces.size(),
            " traces, so they are numbered in the order of their names, from ",
            traces.front().file.path, " to ", traces.back().file.path);
}

std::optional<TraceFile> RecognizeTraceIn(const std::string& path) {
  return RecognizeTrace(path, ReadHead(path));
}

}  // namespace

std::optional<TraceFile> RecognizeTrace(const std::string& path, std::string_view head) {
  if (IsTraceJson(head)) return TraceFile{path, TraceFile::Format::kJson};
  if (IsProfilerDatabase(path, head)) return TraceFile{path, TraceFile::Format::kDatabase};
  return std::nullopt;
}

bool FolderHasTraces(const std::string& folder) {
  return std::ranges::any_of(FindFiles(folder),
                             [](const auto& path) { return RecognizeTraceIn(path).has_value(); });
}

std::vector<TraceFile> TracesByRank(const std::string& folder, const LoadSink& sink) {
  const std::string top = WithoutTrailingSlashes(folder);
  const std::vector<std::string> paths =
      FindFiles(top, [&sink](const std::string& reason) { sink.Warn(reason); });
  const auto runs = FindRuns(paths);
  std::vector<FoundTrace> traces;
  for (const std::string& path : paths) {
    if (const auto file = RecognizeTraceIn(path)) {
      traces.push_back(Describe(*file, top, runs));
    } else if (BaseName(path) == "trace_view.json") {
      Fail(GS_INVALID_ARGUMENT, path, ": it holds no trace events, so its rank would be missing");
    }
  }
  Require(!traces.empty() && traces.size() <= kMaxTraceFiles, top, ": it holds ", traces.size(),
          " traces; from 1 to ", kMaxTraceFiles, " can be read");

  traces = OnePerRun(std::move(traces));
  if (traces.size() == 1) {
    if (const size_t rank = traces[0].rank.value_or(0); rank != 0) {
      sink.Warn(top, ": it holds only the trace of rank ", rank, ", which is shown as rank 0");
    }
    return {traces[0].file};
  }
  NumberUnrankedTraces(traces, top, sink);
  std::vector<RankFile> ranked;
  ranked.reserve(traces.size());
  for (const FoundTrace& trace : traces)
    ranked.push_back({trace.rank.value_or(0), trace.file.path});
  RequireEachRankOnce(std::move(ranked));

  std::vector<TraceFile> by_rank(traces.size());
  for (FoundTrace& trace : traces) by_rank[trace.rank.value_or(0)] = std::move(trace.file);
  return by_rank;
}

}  // namespace gs::hotspot
