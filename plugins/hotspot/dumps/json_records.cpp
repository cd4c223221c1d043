// JSON records, a line each or in one list.
#include <algorithm>
#include <span>

#include "dumps/readers.hpp"
#include "dumps/record_counter.hpp"
#include "dumps/routes.hpp"
#include "dumps/text.hpp"
#include "gearshift/io/csv_cells.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kMaxRecordBytes = size_t{64} << 20;
constexpr std::string_view kUsualCountKeys[] = {"counts", "expert_counts", "expert_load", "load"};

// Passes over blank lines and comments.
std::optional<std::string_view> NextRecordLine(LineReader& lines) {
  while (const std::optional<LineReader::Line> line = lines.Next()) {
    const std::string_view text = TrimCell(line->text);
    if (!text.empty() && !text.starts_with("//")) return line->text;
  }
  return std::nullopt;
}

bool IsWholeRecord(std::optional<std::string_view> line) {
  return line && TrimCell(*line).ends_with('}') && !TrimCell(*line).starts_with('[');
}

}  // namespace

bool HasSeveralRecordLines(const std::string& path) {
  LineReader lines(path, kCsvChunkBytes, JsonFile::kMaxBytes);
  if (!IsWholeRecord(NextRecordLine(lines))) return false;
  return IsWholeRecord(NextRecordLine(lines));
}

// Less sure than the readers of traces, whose events may have such keys too.
int32_t RouteLinesReader::Recognize(const LoadSource& source) {
  std::string head = DecodeHead(source.head);
  head.erase(0, head.find_first_not_of(" \t\r\n["));
  const auto has_key = [&](std::string_view key) { return HeadHasJsonKey(head, key); };
  const auto has_any = [&](std::span<const std::string_view> keys) {
    return std::ranges::any_of(keys, has_key);
  };
  const bool has_routes = has_any(kVllmRouteNames) || has_any(kRecordRouteKeys);
  const bool has_field = !source.stated.field.empty() && has_key(source.stated.field);
  const bool has_load = has_field || has_key(kRecordVagueKey) || has_any(kRecordExpertKeys) ||
                        has_any(kUsualCountKeys);
  return has_routes || (has_load && has_any(kRecordLayerKeys)) ? GS_RECOGNIZED / 2
                                                               : GS_NOT_RECOGNIZED;
}

void RouteLinesReader::Read(const LoadSource& source, const LoadSink& sink) {
  RecordCounter counter(source, sink);
  LineReader lines(source.path, kCsvChunkBytes, kMaxRecordBytes);
  if (std::optional<std::string_view> line = NextRecordLine(lines); IsWholeRecord(line)) {
    for (; line; line = NextRecordLine(lines)) {
      const JsonFile json(StrCat(source.path, ": line ", lines.line_number()), std::string(*line));
      counter.Add(json.root());
      sink.Progress(static_cast<double>(lines.bytes_read()) /
                    static_cast<double>(lines.file_bytes()));
    }
  } else {
    const JsonFile json(source.path);
    const JsonValue root = json.root();
    for (const JsonValue& record : root.is_list() ? root.Items() : std::vector{root}) {
      counter.Add(record);
      sink.Progress(0);
    }
  }
  counter.Send();
}

}  // namespace gs::hotspot
