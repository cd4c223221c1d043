// The runtime kernel for nodes whose ranks only a run can tell.
#pragma once

#include <list>

#include "runtime/control_kernels.hpp"

namespace gs::lowering {

class LateCompiler {
 public:
  // The program of a ByRank node for inputs of these shapes, whose sizes may be open. Thread-safe.
  virtual const LoweredProgram& ForRanks(const Node& node, std::span<const gs_shape> shapes) = 0;

 protected:
  ~LateCompiler() = default;
};

// Runs the body as a program of its own, which writes straight into the results.
class RunByRank {
 public:
  static constexpr const char* kName = "ByRank";
  RunByRank(Feeds& feeds, const Node& node, std::vector<Tensor*> inputs,
            std::vector<BodyResult*> results);
  void Run();

 private:
  struct Variant {
    Variant(std::vector<gs_shape> for_shapes, const LoweredProgram& lowered, Feeds& feeds)
        : shapes(std::move(for_shapes)), program(lowered, feeds) {}

    std::vector<gs_shape> shapes;
    LoadedProgram program;
  };

  GraphInstance& ChooseMain();
  static void* AllocateResult(void* self, size_t output, gs_type type, const gs_shape* shape,
                              size_t bytes);

  Feeds& feeds_;
  const Node& node_;
  const Graph& body_;
  std::vector<Tensor*> inputs_;
  std::vector<BodyResult*> results_;
  std::vector<bool> is_by_length_;
  std::vector<gs_tensor> given_;
  std::vector<gs_shape> shapes_;  // What chooses the program in this run.
  std::list<Variant> variants_;
};

}  // namespace gs::lowering
