// The sizes that a model leaves open, and what people call them: "batch" is every axis that the
// model so names, and "mask[1]" is one axis of one input.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tensors/ports.hpp"

namespace gs::model {

// A size for each open axis, in the model's order.
using OpenSizes = std::vector<int64_t>;
using NamedSizes = std::map<std::string, int64_t, std::less<>>;

// Of text such as "batch=1,sequence=16".
NamedSizes ParseNamedSizes(std::string_view text);

class OpenAxes {
 public:
  struct Column {
    std::string name;
    size_t index;  // In OpenSizes.
  };

  // The ports must outlive it. One of any rank has axes only in a given request.
  explicit OpenAxes(Ports inputs, std::span<const gs_shape> request = {});

  bool empty() const { return axes_.empty(); }
  Ports inputs() const { return inputs_; }

  // All that Resolve accepts.
  std::vector<std::string> Names() const;

  // A position overrides a symbol. Every axis must get a size, and every name be known.
  OpenSizes Resolve(const NamedSizes& given) const;

  // The fewest names that spell all of these requests. A symbol is only a hint, so the axes that
  // share one but differ in a request go by their positions, as do those with a symbol in `taken`.
  std::vector<Column> Columns(std::span<const OpenSizes> requests,
                              std::span<const std::string_view> taken = {}) const;

  // As ParseNamedSizes and the option "gears" read it.
  std::string Text(const OpenSizes& sizes) const;

  OpenSizes SizesOf(std::span<const gs_shape> shapes) const;
  std::vector<gs_shape> ShapesOf(const OpenSizes& sizes) const;

 private:
  struct Axis {
    size_t input;
    size_t axis;
    std::string symbol;  // Empty if the model gives it none.
    std::string position;
  };

  Ports inputs_;
  std::vector<Axis> axes_;
};

// The inputs' shapes, with their open sizes taken from text such as "batch=1,sequence=16".
inline std::vector<gs_shape> ShapesFromSymbols(Ports inputs, std::string_view sizes) {
  const OpenAxes axes(inputs);
  return axes.ShapesOf(axes.Resolve(ParseNamedSizes(sizes)));
}

}  // namespace gs::model
