// Finds the dumps of SGLang's recorder and of TensorRT-LLM in a folder.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace gs::hotspot {

struct TensorDump {
  enum class Kind { kSglangCounts, kSglangPasses, kTrtllm };

  Kind kind = Kind::kSglangCounts;
  std::vector<std::string> paths;  // The file, the ranks' files, or the folder.
};

// Searches the folders below it too.
std::vector<TensorDump> FindTensorDumps(const std::string& folder);

// Refuses a folder with several, and lists them.
TensorDump OnlyTensorDump(const std::string& folder, bool as_trtllm);

// How sure the reader of TensorRT-LLM, or that of .pt files, can be of a folder.
int32_t RecognizeTensorFolder(const std::string& folder, bool as_trtllm);

// The per_pass and per_token files in the same folder as this file.
std::vector<std::string> PassFilesBeside(const std::string& path);

}  // namespace gs::hotspot
