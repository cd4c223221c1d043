// Streams trace_view.json: the scanner finds each event, and simdjson reads it.
#include "traces/trace_json.hpp"

#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <map>

#include "gearshift/cpp/byte_order_mark.hpp"
#include "traces/json_scanner.hpp"
#include "traces/microseconds.hpp"

namespace gs::hotspot {
namespace {

static_assert(JsonScanner::kPadding >= simdjson::SIMDJSON_PADDING);

constexpr std::string_view kEventsKey = "\"traceEvents\"";
constexpr std::string_view kHostProcess = "CANN";
constexpr std::string_view kDeviceProcess = "Ascend Hardware";
constexpr size_t kEventsPerProgressReport = 16384;
constexpr size_t kKeptTextBytes = 64;

using JsonObject = simdjson::ondemand::object;

std::string_view WithoutBlanks(std::string_view text) {
  constexpr std::string_view kBlanks = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

// The profiler writes numbers with and without quotes, so both are read as text. Empty if absent.
// A field may be read only once: the parser has room for one copy of each string.
std::string_view FieldText(JsonObject& object, std::string_view key) {
  auto field = object[key];
  if (field.error() == simdjson::NO_SUCH_FIELD) return "";
  const bool quoted = field.type() == simdjson::ondemand::json_type::string;
  return WithoutBlanks(quoted ? field.get_string().value() : field.raw_json_token().value());
}

int64_t FieldNs(JsonObject& event, std::string_view key) {
  const std::string_view text = FieldText(event, key);
  const std::optional<int64_t> ns = MicrosecondsToNs(text);
  if (!ns) {
    Fail(GS_INVALID_ARGUMENT, "its \"", key, "\" is '", text.substr(0, kKeptTextBytes),
         "', which is not a time in microseconds");
  }
  return *ns;
}

std::string_view ArgumentText(JsonObject& event, std::string_view key) {
  JsonObject arguments;
  if (event["args"].get(arguments) != simdjson::SUCCESS) return "";
  return FieldText(arguments, key);
}

int64_t ConnectionOf(JsonObject& event) {
  const std::string_view text = ArgumentText(event, "connection_id");
  int64_t connection = kNoConnection;
  std::from_chars(text.data(), text.data() + text.size(), connection);
  return connection;
}

template <typename Event>
void MoveEvents(std::deque<Event>& from, std::deque<Event>& to) {
  for (; !from.empty(); from.pop_front()) to.push_back(from.front());
}

// Keeps events by process, since the names of the processes may come last.
class EventCollector {
 public:
  void Add(std::string_view json) {
    try {
      simdjson::ondemand::document document =
          parser_.iterate(json, json.size() + JsonScanner::kPadding);
      JsonObject event = document.get_object();
      Add(event);
    } catch (const simdjson::simdjson_error& error) {
      Fail(GS_INVALID_ARGUMENT, "it is not a valid JSON object: ", error.what());
    }
  }

  Timeline Take(const std::string& path, const LoadSink& sink) {
    Timeline timeline;
    const auto has_layers = [](const Timeline& events) { return !events.marks.empty(); };
    for (Timeline* host : Select(kHostProcess, has_layers, path, sink)) {
      MoveEvents(host->marks, timeline.marks);
      MoveEvents(host->launches, timeline.launches);
      MoveEvents(host->calls, timeline.calls);
    }
    const auto has_kernels = [](const Timeline& events) { return !events.kernels.empty(); };
    for (Timeline* device : Select(kDeviceProcess, has_kernels, path, sink)) {
      MoveEvents(device->kernels, timeline.kernels);
    }
    return timeline;
  }

 private:
  struct Process {
    std::string name;
    Timeline events;
  };

  void Add(JsonObject& event) {
    const std::string_view name = FieldText(event, "name");
    const Role role = RoleOf(name);
    if (role != Role::kNone) {
      if (FieldText(event, "ph") == "X") AddSpan(event, role);
    } else if (name == "Node@launch" && FieldText(event, "ph") == "X") {
      // Nested in a launch; it is this call that shares the kernel's connection id.
      if (RoleOf(ArgumentText(event, "item_id")) != Role::kKernel) return;
      Timeline& events = ProcessOf(event).events;
      AddCall(event, FieldNs(event, "ts"), events);
    } else if (name == "process_name" && FieldText(event, "ph") == "M") {
      Process& process = ProcessOf(event);
      process.name = ArgumentText(event, "name").substr(0, kKeptTextBytes);
    }
  }

  void AddSpan(JsonObject& event, Role role) {
    RequireTimelineRoom(kept_++);
    Timeline& events = ProcessOf(event).events;
    const int64_t time = FieldNs(event, "ts");
    if (role == Role::kKernel) {
      const int64_t duration = FieldNs(event, "dur");
      Require(duration >= 0, "its \"dur\" is negative");
      events.kernels.push_back({time, duration, ConnectionOf(event)});
      return;
    }
    events.AddHostEvent(role, time);
    if (role == Role::kLaunch) AddCall(event, time, events);
  }

  void AddCall(JsonObject& event, int64_t time, Timeline& events) {
    const int64_t connection = ConnectionOf(event);
    if (connection == kNoConnection) return;
    RequireTimelineRoom(kept_++);
    events.calls.push_back({connection, time});
  }

  Process& ProcessOf(JsonObject& event) {
    const std::string_view pid = FieldText(event, "pid").substr(0, kKeptTextBytes);
    Require(!pid.empty(), "it has no \"pid\"");
    Require(processes_.size() < kMaxTraceProcesses, "the trace has more than ", kMaxTraceProcesses,
            " processes");
    return processes_[std::string(pid)];
  }

  // The processes of this name. A trace that was cut short has lost the names; then the one
  // nameless process that has the right events will do.
  std::vector<Timeline*> Select(std::string_view name, bool (*fits)(const Timeline&),
                                const std::string& path, const LoadSink& sink) {
    std::vector<Timeline*> named;
    std::vector<Timeline*> nameless;
    for (auto& [pid, process] : processes_) {
      if (process.name == name) named.push_back(&process.events);
      if (process.name.empty() && fits(process.events)) nameless.push_back(&process.events);
    }
    if (!named.empty()) return named;
    Require(nameless.size() == 1, "no process in it is named '", name,
            "'; is it a whole trace from Ascend's profiler?");
    sink.Warn(path, ": no process is named '", name,
              "', so the only one that fits is taken for it");
    return nameless;
  }

  simdjson::ondemand::parser parser_;
  std::map<std::string, Process> processes_;
  size_t kept_ = 0;
};

// Moves past the bracket that opens the events. Returns whether an object wraps them.
bool EnterEvents(JsonScanner& scanner) {
  scanner.Accept(kUtf8Mark);
  const bool wrapped = scanner.Accept("{");
  if (wrapped) scanner.SkipToMember(kEventsKey);
  Require(scanner.Accept("["), "byte ", scanner.offset(), ": expected an array of events");
  return wrapped;
}

}  // namespace

bool IsTraceJson(std::string_view head) {
  head = WithoutUtf8Mark(head);
  head = WithoutBlanks(head);
  const auto has = [head](std::string_view text) { return head.find(text) != head.npos; };
  return (head.starts_with('[') && has("\"ph\"")) || (head.starts_with('{') && has(kEventsKey));
}

Timeline ReadTraceJson(const std::string& path, const LoadSink& sink,
                       const TraceProgress& progress) {
  JsonScanner scanner(path);
  const bool wrapped = EnterEvents(scanner);
  EventCollector collector;
  // The format lets a profiler leave out the closing bracket, and leave the last comma in.
  for (size_t number = 1; !scanner.AtEnd(); ++number) {
    if (scanner.Accept("]")) {
      Require(wrapped || scanner.AtEnd(), "byte ", scanner.offset(), ": text follows the events");
      break;
    }
    Require(number == 1 || scanner.Accept(","), "byte ", scanner.offset(),
            ": expected a comma after event ", number - 1);
    if (scanner.AtEnd() || scanner.Accept("]")) break;
    const size_t start = scanner.offset();
    const std::optional<std::string_view> event = scanner.TakeValue();
    if (!event) {
      sink.Warn(path, ": it ends inside event ", number, ", which starts at byte ", start,
                "; the events before it were read");
      break;
    }
    WithContext([&] { collector.Add(*event); }, "event ", number, ", at byte ", start);
    if (number % kEventsPerProgressReport == 0) progress(scanner.fraction_read());
  }
  return collector.Take(path, sink);
}

}  // namespace gs::hotspot
