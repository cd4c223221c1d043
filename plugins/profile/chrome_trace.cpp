#include "chrome_trace.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <iterator>
#include <limits>

#include "summary.hpp"

namespace gs::profile {
namespace {

constexpr int kTraceVersion = 1;

// The events of one track never overlap, unless one encloses the other.
struct Track {
  size_t caller;  // The dispatching threads, numbered as they appear.
  bool is_experts;
  size_t stream;
  std::string_view backend;

  auto operator<=>(const Track&) const = default;

  std::string Name() const {
    const std::string name = is_experts ? "experts" : StrCat(backend, " stream ", stream);
    return caller == 0 ? name : StrCat(name, " (caller ", caller + 1, ")");
  }
};

std::string Microseconds(int64_t ns) { return fmt::format("{}.{:03}", ns / 1000, ns % 1000); }

// What to add to the rank's times to have rank 0's.
int64_t ClockOffset(const RankRecord& record, const RankRecord& first) {
  const bool is_shared = !record.clock_name.empty() && record.clock_name == first.clock_name;
  return is_shared ? 0 : first.mark_ns - record.mark_ns;
}

int64_t EarliestTime(const Ranks& ranks) {
  int64_t earliest = std::numeric_limits<int64_t>::max();
  for (const auto& [rank, record] : ranks) {
    const int64_t offset = ClockOffset(record, ranks.at(0));
    for (const Event& event : record.events) {
      earliest = std::min(earliest, event.span.begin_ns + offset);
    }
  }
  return earliest;
}

// The members of an event up to those of its args that are the same in every launch.
std::string SiteOpening(const Site& site) {
  Json args = {{"node", site.node}, {"backend", site.backend}};
  if (!site.variant.empty()) args["variant"] = site.variant;
  if (site.part_count > 1) args["parts"] = site.part_count;
  if (!site.attributes.empty()) args["attributes"] = Json::parse(site.attributes);
  const std::string text = JsonText({{"name", site.op}, {"cat", "kernel"}, {"args", args}});
  return text.substr(1, text.size() - 3);
}

class RankWriter {
 public:
  RankWriter(size_t rank, const RankRecord& record, std::string& text)
      : rank_(rank), record_(record), text_(text) {
    std::ranges::transform(record.sites, std::back_inserter(openings_), SiteOpening);
  }

  // shift takes the rank's times to the trace's.
  void Write(int64_t shift_ns) {
    std::vector<Event> events = record_.events;
    // What encloses comes first.
    std::ranges::sort(events, {}, [](const Event& event) {
      return std::tuple(event.span.begin_ns, -event.ns(), event.kind);
    });
    for (const Event& event : events) tracks_.emplace(TrackOf(event), 0);

    Describe("process_name", 0, {{"name", StrCat("rank ", rank_)}});
    Describe("process_sort_index", 0, {{"sort_index", rank_}});
    size_t count = 0;
    for (auto& [track, number] : tracks_) {
      number = ++count;
      Describe("thread_name", number, {{"name", track.Name()}});
      Describe("thread_sort_index", number, {{"sort_index", number}});
    }
    for (const Event& event : events) WriteEvent(event, shift_ns);
  }

 private:
  // Viewers take process 0 for the system's idle one, and threads of equal number for the same.
  size_t pid() const { return rank_ + 1; }
  size_t tid(size_t track_number) const { return pid() * kTracksPerRank + track_number; }
  static constexpr size_t kTracksPerRank = 10'000;

  template <typename... Values>
  void Append(fmt::format_string<Values...> format, Values&&... values) {
    fmt::format_to(std::back_inserter(text_), format, std::forward<Values>(values)...);
  }

  Track TrackOf(const Event& event) {
    const size_t caller = callers_.try_emplace(event.span.thread, callers_.size()).first->second;
    if (event.kind != Event::Kind::kKernel) {
      return {caller, event.kind == Event::Kind::kExperts, 0, "cpu"};
    }
    const Site& site = record_.sites[event.subject];
    return {caller, false, site.stream, site.backend};
  }

  void Describe(const char* what, size_t track_number, const Json& args) {
    Append(R"({{"ph":"M","pid":{},"tid":{},"name":"{}","args":{}}},)"
           "\n",
           pid(), tid(std::max<size_t>(track_number, 1)), what, JsonText(args));
  }

  void WriteEvent(const Event& event, int64_t shift_ns) {
    Append(R"({{"ph":"X","pid":{},"tid":{},"ts":{},"dur":{},)", pid(),
           tid(tracks_.at(TrackOf(event))), Microseconds(event.span.begin_ns + shift_ns),
           Microseconds(event.ns()));
    if (event.kind == Event::Kind::kKernel) {
      WriteKernel(event);
    } else if (event.kind == Event::Kind::kRun) {
      const RunKind& kind = record_.run_kinds[event.subject];
      Append(R"("name":{},"cat":"run","args":{{"shapes":{})", JsonText(kind.entry),
             JsonText(kind.shapes));
    } else if (event.kind == Event::Kind::kWait) {
      text_ += R"("name":"wait for the device","cat":"wait","args":{)";
    } else {
      Append(R"("name":"experts of node {0}","cat":"experts","args":{{"node_index":{0})",
             event.subject);
    }
    text_ += "}},\n";
  }

  void WriteKernel(const Event& event) {
    text_ += openings_[event.subject];
    if (!record_.sites[event.subject].has_traffic) return;
    Append(R"(,"memory":{{"source":"computed","bytes_read":{},"bytes_written":{},)"
           R"("workspace_bytes":{},"gb_per_s":{:.3f}}})",
           event.traffic.bytes_read, event.traffic.bytes_written, event.workspace_bytes,
           event.traffic.GigabytesPerSecond(event.ns()));
  }

  size_t rank_;
  const RankRecord& record_;
  std::string& text_;
  std::vector<std::string> openings_;  // By site.
  std::map<uint64_t, size_t> callers_;
  std::map<Track, size_t> tracks_;
};

// The totals, which know of every run however many events were dropped.
Json OwnData(const Ranks& ranks) {
  Json list = Json::array();
  for (const auto& [rank, record] : ranks) {
    Json layers = Json::array();
    for (const auto& [node_index, ns] : record.expert_ns) {
      layers.push_back({{"node_index", node_index}, {"expert_ns", ns}});
    }
    list.push_back({{"rank", rank},
                    {"runs", record.runs.calls},
                    {"dropped_events", record.dropped_events},
                    {"features", FeatureReports(record)},
                    {"moe_layers", layers}});
  }
  return {{"gearshift_profile", kTraceVersion}, {"ranks", list}};
}

}  // namespace

std::string ChromeTrace(const Ranks& ranks) {
  std::string text =
      StrCat(R"({"otherData":)", JsonText(OwnData(ranks)), ",\n", R"("traceEvents":[)", '\n');
  const int64_t earliest = EarliestTime(ranks);
  for (const auto& [rank, record] : ranks) {
    const int64_t shift = record.events.empty() ? 0 : ClockOffset(record, ranks.at(0)) - earliest;
    RankWriter(rank, record, text).Write(shift);
  }
  text.erase(text.rfind(','));
  return std::move(text += "\n]}\n");
}

}  // namespace gs::profile
