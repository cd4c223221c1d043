// Writes an ONNX model whose weights are recipes.
#pragma once

#include <map>
#include <span>
#include <string>
#include <vector>

#include "gearshift/draft/fusion.h"
#include "onnx_subset.pb.h"
#include "source/built_graph.hpp"

namespace gs::checkpoint {

class Skeleton {
 public:
  // An input of int32, with a name for each of its sizes.
  struct InputPort {
    const char* name;
    std::vector<const char*> sizes;
  };

  Skeleton() { model_.set_ir_version(kIrVersion); }

  // The ports that Finish is given must include it.
  gs_value Input(const std::string& name);
  gs_value Constant(const gs_tensor& tensor);

  // A weight that is added twice is held once. Nodes that read it are named after `name`.
  gs_value Blocks(const Weight& weight, const std::string& name);  // uint8 [..., bytes of a row]
  gs_value Floats(const Weight& weight, const std::string& name);

  void Emit(const gs_graph_node& node, gs_value* outputs);

  // `value` is a node's output. Its first size has the name `rows`, and the others are fixed.
  void Output(const char* name, gs_value value, gs_type type, const char* rows, const Shape& rest);

  void Finish(const std::vector<InputPort>& inputs, BuiltGraph& built);

 private:
  static constexpr int64_t kIrVersion = 11;

  struct ValueRecord {
    std::string name;
    std::string owner;  // Of a weight: the name that it was added under.
  };

  gs_value NewValue(std::string owner = "");
  const ValueRecord& At(gs_value value) const;
  gs_value AddWeight(const Weight& weight, gs_type type, const std::string& name);

  onnx::Model model_;
  std::vector<ValueRecord> values_;
  std::vector<Weight> weights_;
  std::map<std::string, gs_value> inputs_;
  std::map<std::pair<gs_type, std::string>, gs_value> by_identity_;
  std::map<std::string, int64_t> opsets_;
};

}  // namespace gs::checkpoint
