// Reads a placement in the format of MindIE and vLLM-Ascend, of SGLang, or of TensorRT-LLM.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "gearshift/cpp/expert_load.hpp"

namespace gs::hotspot {

struct PlacementFile {
  enum class Format { kMindie, kSglang, kTrtllm };

  std::string path;
  Format format = Format::kMindie;
  // As the file has it. Where it does not tell the ranks, one rank holds all slots. SGLang's rows
  // include the dense layers; TensorRT-LLM's keys are the numbering.
  Placement placement;
  std::vector<std::string> warnings;
  bool is_static = true;  // Otherwise it is only where the server starts.

  bool tells_ranks() const { return format == Format::kMindie; }
};

// Tells the format by the content. Ids are not negative and the table is rectangular; whether it
// holds each expert of a model is for the caller to check.
PlacementFile ReadPlacementFile(const std::string& path);

// The file's rows for a load's MoE layers, on `ranks` routed ranks. With 0, the file must tell
// them. Throws, naming the file and both figures, where layers or ranks disagree.
Placement FitPlacement(const PlacementFile& file, size_t layers, const LayerNumbering& numbering,
                       size_t ranks);

}  // namespace gs::hotspot
