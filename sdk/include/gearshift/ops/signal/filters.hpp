// The operators that make a window or a bank of filters.
#pragma once

#include "gearshift/ops/signal/scalars.hpp"

namespace gs::ops {

inline gs_type OutputDatatype(Attributes given) {
  const gs_type type = TypeAttribute(given, "output_datatype", GS_FLOAT32);
  Require(Contains(kNumbers, type), "output_datatype is ", TypeName(type), ", but must be ",
          kNumbers.name);
  return type;
}

// HannWindow, HammingWindow and BlackmanWindow.
struct CosineWindow {
  static constexpr uint64_t kValueInputs = Inputs({0});

  explicit CosineWindow(Attributes given)
      : type(OutputDatatype(given)), periodic(given.Flag("periodic", true)) {}

  static void Check(Node node) { RequireArity(node, 1); }

  void Infer(Node node) const {
    node.SetOutput(0, type, MakeShape({SizeInput(node, 0, "size", 0)}));
  }

  gs_type type;
  bool periodic;
};

struct MelWeightMatrix {
  enum Input : size_t { kBands, kLength, kSampleRate, kLowestHertz, kHighestHertz };
  static constexpr uint64_t kValueInputs = Inputs({kBands, kLength, kSampleRate});

  explicit MelWeightMatrix(Attributes given) : type(OutputDatatype(given)) {}

  static void Check(Node node) { RequireArity(node, 5); }

  void Infer(Node node) const {
    SizeInput(node, kSampleRate, "sample_rate");
    for (const size_t input : {kLowestHertz, kHighestHertz}) {
      TypedInput(node, input, kFloats);
      RequireOneElement(node, input);
    }
    node.SetOutput(0, type,
                   MakeShape({OneSidedBins(SizeInput(node, kLength, "dft_length")),
                              SizeInput(node, kBands, "num_mel_bins", 0)}));
  }

  gs_type type;
};

}  // namespace gs::ops
