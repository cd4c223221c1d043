// What the model source asks of the graph builder.
#pragma once

#include <string>
#include <vector>

#include "files/checkpoint.hpp"
#include "gearshift/cpp/host.hpp"
#include "gearshift/draft/checkpoint.h"
#include "gearshift/ops/attention/paged.hpp"
#include "weights/narrowing.hpp"

namespace gs::checkpoint {

// The options checkpoint.*
struct GraphOptions {
  Narrower narrow = [](const Weight& weight, const MatrixUse&) { return weight; };
  int64_t context = 0;  // 0: the checkpoint's own limit.
  ops::PagedAttention::PageType kv_type = ops::PagedAttention::PageType::kFloat32;
  int64_t pages = 1;
  int64_t page_tokens = 16;
  int64_t vocabulary = 0;  // 0: every row of the head.
  int64_t candidates = 20;
};

struct BuiltGraph {
  // A ModelProto. The external data at the location "7" is all the bytes of weights[7].
  std::string onnx;
  std::vector<Weight> weights;
  // The builder fills in all but parameters, bytes and the stop ids.
  gs_checkpoint_info info{};
};

// Reads no weights.
BuiltGraph BuildGraph(Host host, const Checkpoint& checkpoint, const GraphOptions& options);

}  // namespace gs::checkpoint
