// A model compiled and lowered: for a set of gears, or for any shapes.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "lower/lower_graph.hpp"
#include "model.hpp"

namespace gs::lowering {

class Program {
 public:
  // gear_shapes has a shape for each input of each gear.
  Program(std::shared_ptr<Model> model, std::span<const gs_shape> gear_shapes, size_t gear_count);
  Program(const Program&) = delete;
  Program& operator=(const Program&) = delete;

  Model& model() const { return *model_; }
  std::span<const std::unique_ptr<CompiledGraph>> entries() const { return entries_; }
  const LoweredProgram& lowered() const { return lowered_; }
  const LoweredSizes& sizes() const { return sizes_; }

 private:
  void CompileGears(std::span<const gs_shape> gear_shapes);
  std::unique_ptr<CompiledGraph> CompileGear(size_t gear, std::span<const gs_shape> shapes) const;

  std::shared_ptr<Model> model_;
  std::vector<std::unique_ptr<CompiledGraph>> entries_;
  LoweredProgram lowered_;
  LoweredSizes sizes_;
};

// The JSON object of gs_lowering.describe.
std::string Describe(const Program& program);

}  // namespace gs::lowering
