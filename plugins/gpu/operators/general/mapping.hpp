// A launch that computes each element from the elements at the same place.
#pragma once

#include "operators/general/common.hpp"

namespace gs::gpu::general {

class Mapping {
 public:
  // The type of an absent operand is 0.
  Mapping(const Launch& launch, const Operation& operation);

  // For operands and a result that all have this type.
  Mapping(const Launch& launch, OperationCode code, gs_type type)
      : Mapping(launch, {code, {type, type, type}, type, {}}) {}

  // Another of the common functions, of one operand and a number. It needs no other program.
  Mapping With(OperationCode code, float number) const {
    Mapping other = *this;
    other.operation_.code = code;
    other.operation_.numbers[0] = number;
    return other;
  }

  // The result may be an operand that does not broadcast.
  void Run(const Launch& launch, const Walk& walk, const std::array<gs_memory, 3>& operands,
           gs_memory result) const;

 private:
  Operation operation_;
  Program* program_;
  size_t per_item_ = 1;
};

}  // namespace gs::gpu::general
