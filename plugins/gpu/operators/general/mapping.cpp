#include "operators/general/mapping.hpp"

namespace gs::gpu::general {
namespace {

bool MapsWholes(const Operation& operation) {
  return !Contains(kDeviceFloats, operation.types[0]) &&
         !Contains(kDeviceFloats, operation.result_type);
}

bool MapsAlike(const Operation& operation) {
  return operation.code < kFirstRareOperation && Contains(kDeviceFloats, operation.types[0]) &&
         Contains(kDeviceFloats, operation.result_type);
}

}  // namespace

Mapping::Mapping(const Launch& launch, const Operation& operation) : operation_(operation) {
  Recipe recipe{"general/map.cl", MapsWholes(operation) ? "MapWholes" : "MapFloats", kGroupSize};
  if (MapsAlike(operation)) {
    per_item_ = 4;
    recipe.kernel = "MapAlike";
    recipe.constants = {{"TYPE", operation.types[0]},
                        {"RESULT_TYPE", operation.result_type},
                        {"PER_ITEM", per_item_}};
  }
  program_ = CheckedProgram(launch, recipe);
}

void Mapping::Run(const Launch& launch, const Walk& walk, const std::array<gs_memory, 3>& operands,
                  gs_memory result) const {
  const bool is_whole = MapsWholes(operation_);
  const int code = operation_.code;
  const bool divides = is_whole && (code == kDiv || code == kMod || code == kFmod);
  const Argument arguments[] = {
      operands[0],
      operands[1],
      operands[2],
      result,
      Argument::Of(walk),
      Argument::Of(operation_),
      divides ? FaultSlot(launch, "an integer is divided by zero") : gs_memory{}};
  Queue(launch, program_, GridOfItems(DivideUp(walk.count, per_item_)),
        std::span(arguments).first(std::size(arguments) - (is_whole ? 0 : 1)));
}

}  // namespace gs::gpu::general
