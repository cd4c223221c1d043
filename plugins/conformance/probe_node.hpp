// A made-up node without attributes, such as a careless model could hold.
#pragma once

#include <optional>

#include "suites.hpp"

namespace gs::conformance {

// Aligned bytes, with more behind them that nobody may touch.
class FencedBytes {
 public:
  explicit FencedBytes(size_t count, char filling = 0);

  char* data() { return reinterpret_cast<char*>(lines_.data()); }

  // Throws if the fence was touched.
  std::string Content();

 private:
  struct alignas(GS_BLOCK_ALIGNMENT) Line {
    char bytes[GS_BLOCK_ALIGNMENT];
  };

  size_t count_;
  std::vector<Line> lines_;
};

class ProbeNode {
 public:
  ProbeNode(Subject& subject, const gs_operator& definition);
  ProbeNode(const ProbeNode&) = delete;
  ProbeNode& operator=(const ProbeNode&) = delete;

  // False if the operator refuses the node. Throws if it accepts it, and leaves the output unset.
  bool Infer();

  // After Infer: the output, in memory that held `filling`. None if the CPU kernel refuses the
  // node.
  std::optional<std::string> Run(const gs_kernel& kernel, gs_device* device, char filling);

 private:
  const gs_operator& definition_;
  std::vector<FencedBytes> elements_;
  std::vector<gs_tensor> inputs_;
  std::vector<const gs_tensor*> input_list_;
  gs_tensor output_{};
  gs_tensor* output_list_ = &output_;
  gs_node node_;
};

}  // namespace gs::conformance
