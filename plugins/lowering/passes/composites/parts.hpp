// The rules that composites.cpp lists, and what they share.
#pragma once

#include "passes/expansion.hpp"
#include "passes/rewriter.hpp"

namespace gs::lowering {

// Writes the parts of one node.
class Parts : public Expansion {
 public:
  Parts(const Expansion& expansion, const Node& whole) : Expansion(expansion), whole_(whole) {}

  const Node& whole() const { return whole_; }
  ValueId input(size_t i) const { return whole_.input(i); }
  ValueId output(size_t i) const {
    return i < whole_.outputs.size() ? whole_.outputs[i] : kNoValue;
  }
  // A copy, since each new part may move the values.
  Value value(ValueId id) const { return graph().values[id]; }

  ValueId Float(float number) const { return Scalar(graph(), number); }
  ValueId Integers(const std::vector<int64_t>& elements) const { return List(graph(), elements); }

  // As Emit, for an operator of any domain and opset, and with any number of outputs.
  struct Operator {
    const char* domain;
    const char* name;
    int64_t opset = 1;
    size_t outputs = 1;
  };
  std::vector<ValueId> EmitAny(const Operator& op, std::vector<ValueId> inputs,
                               Attributes attributes = {}) const;

  // Makes the value one of the whole's outputs, if it has that.
  void Finish(ValueId result, size_t i = 0) const {
    if (output(i) != kNoValue) Give(output(i), "Identity", {result});
  }

 private:
  const Node& whole_;
};

inline constexpr const char* kMicrosoftDomain = "com.microsoft";

inline Attributes AlongAxis(int64_t axis) { return Attributes().SetInt("axis", axis); }

void ExpandFusedMatMul(const Parts& parts);
void ExpandFusedGemm(const Parts& parts);
void ExpandQGemm(const Parts& parts);

void ExpandConversion(const Parts& parts);
void ExpandQLinearConcat(const Parts& parts);
void ExpandQLinearWhere(const Parts& parts);
void ExpandQLinearSoftmax(const Parts& parts);
void ExpandQLinearReduceMean(const Parts& parts);
void ExpandQAttention(const Parts& parts);
void ExpandQEmbedNormalization(const Parts& parts);

}  // namespace gs::lowering
