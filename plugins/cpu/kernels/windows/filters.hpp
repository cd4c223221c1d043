// The sizes of a convolution's weights, and their packed form as floats.
#pragma once

#include "gearshift/ops/windows/conv.hpp"
#include "products/gemm.hpp"

namespace gs::cpu {

struct Filters {
  Filters(InstructionSet packed_for, const ops::FilterRule& rule, const gs_shape& weights)
      : set(packed_for),
        is_transposed(rule.is_transposed),
        groups(static_cast<size_t>(rule.groups)),
        inputs(static_cast<size_t>(weights.sizes[1])),
        outputs(static_cast<size_t>(weights.sizes[0]) / groups),
        taps(ElementCount(weights, 2)) {
    if (is_transposed) std::swap(inputs, outputs);
  }

  // Of one group's product. The taps' channels follow each other, along the first of the two, or
  // transposed along the second.
  size_t depth() const { return is_transposed ? inputs : taps * inputs; }
  size_t columns() const { return is_transposed ? taps * outputs : outputs; }

  // How many neighbouring taps read neighbouring memory. Other groups' channels would lie between.
  size_t joined_taps() const { return groups == 1 ? taps : 1; }

  bool is_depthwise() const { return inputs == 1 && outputs == 1; }
  size_t depthwise_stride() const { return RoundUp(groups, GemmRoutinesFor(set).lanes); }

  size_t packed_group_count() const { return PanelLayout(set, depth(), columns()).element_count(); }
  size_t packed_count() const {
    return is_depthwise() ? taps * depthwise_stride() : groups * packed_group_count();
  }

  // The weights may have any alignment.
  void Pack(Device& device, const float* weights, float* packed) const;

  InstructionSet set;
  bool is_transposed;
  size_t groups;
  size_t inputs;  // These two count the channels of one group.
  size_t outputs;
  size_t taps;
};

inline void AppendTo(std::string& text, const Filters& filters) {
  text += StrCat(NameOf(filters.set), filters.is_transposed ? "/t" : "/", filters.groups, 'x',
                 filters.outputs, 'x', filters.inputs, 'x', filters.taps);
}

}  // namespace gs::cpu
