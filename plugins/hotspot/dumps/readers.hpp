// The load readers of text formats.
#pragma once

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

struct MindieReader {
  static constexpr const char* kDescription = "a MindIE dump folder, or one rank's CSV from it";
  static int32_t Recognize(const LoadSource& source);
  static void Read(const LoadSource& source, const LoadSink& sink);
};

struct PlacementReader {
  static constexpr const char* kDescription = "a placement JSON of MindIE or vLLM-Ascend";
  static int32_t Recognize(const LoadSource& source);
  static void Read(const LoadSource& source, const LoadSink& sink);
};

struct SglangJsonReader {
  static constexpr const char* kDescription = "SGLang's JSON with logical_count";
  static int32_t Recognize(const LoadSource& source);
  static void Read(const LoadSource& source, const LoadSink& sink);
};

struct SglangCsvReader {
  static constexpr const char* kDescription =
      "a CSV of layer, expert and count, as SGLang's, or of each token's choices";
  static int32_t Recognize(const LoadSource& source);
  static void Read(const LoadSource& source, const LoadSink& sink);
};

struct JsonListReader {
  static constexpr const char* kDescription = "a JSON list with a list of counts for each layer";
  static int32_t Recognize(const LoadSource& source);
  static void Read(const LoadSource& source, const LoadSink& sink);
};

struct RouteLinesReader {
  static constexpr const char* kDescription =
      "JSON Lines of routes, with topk_ids or vLLM's routed_experts, or of counts";
  static int32_t Recognize(const LoadSource& source);
  static void Read(const LoadSource& source, const LoadSink& sink);
};

// A matrix on each line may be too long for a file's first bytes to show the second.
bool HasSeveralRecordLines(const std::string& path);

struct MatrixCsvReader {
  static constexpr const char* kDescription = "a CSV with a row per layer and a column per expert";
  static int32_t Recognize(const LoadSource& source);
  static void Read(const LoadSource& source, const LoadSink& sink);
};

// The bytes to read at a time from a file that is read alone.
inline constexpr size_t kCsvChunkBytes = size_t{64} << 10;

// Passes on the first few warnings, and the number of the rest.
void SendWarnings(const std::vector<std::string>& warnings, const LoadSink& sink);

}  // namespace gs::hotspot
