#include "gearshift/ops/sequences/along_axis.hpp"
#include "gearshift/ops/sequences/optional.hpp"
#include "gearshift/ops/sequences/sequence.hpp"
#include "operators/families.hpp"

namespace gs::lowering {

void AddSequencesOperators(OperatorSet& set) {
  using namespace ops;
  Define<SequenceEmpty>(set, kOnnx, {"SequenceEmpty"}, 11);
  Define<SequenceConstruct>(set, kOnnx, {"SequenceConstruct"}, 11);
  Define<SequenceInsert>(set, kOnnx, {"SequenceInsert"}, 11);
  Define<SequenceAt>(set, kOnnx, {"SequenceAt"}, 11);
  Define<SequenceErase>(set, kOnnx, {"SequenceErase"}, 11);
  Define<SequenceLength>(set, kOnnx, {"SequenceLength"}, 11);
  Define<SplitToSequence>(set, kOnnx, {"SplitToSequence"}, 11);
  Define<ConcatFromSequence>(set, kOnnx, {"ConcatFromSequence"}, 11);

  Define<Optional>(set, kOnnx, {"Optional"}, 15);
  Define<OptionalHasElement>(set, kOnnx, {"OptionalHasElement"}, 15);
  Define<OptionalGetElement>(set, kOnnx, {"OptionalGetElement"}, 15);
}

}  // namespace gs::lowering
