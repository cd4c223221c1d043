#include "products/narrow/weight_format.hpp"

#include "products/formats/table.hpp"

namespace gs::cpu {

#define GS_DECLARE_FORMAT(name, ...) const WeightFormat& name##Format(InstructionSet set);
GS_WEIGHT_FORMATS(GS_DECLARE_FORMAT)

namespace {

struct FormatRow {
  const WeightFormat& (*built_for)(InstructionSet set);
  std::array<gs_type, 2> stored_types;
};

#define GS_FORMAT_ROW(name, ...) {name##Format, {__VA_ARGS__}},
constexpr FormatRow kFormatRows[] = {GS_WEIGHT_FORMATS(GS_FORMAT_ROW)};

}  // namespace

uint8_t FindWeightFormat(gs_type stored) {
  const auto* row = std::ranges::find_if(kFormatRows, [stored](const FormatRow& candidate) {
    return std::ranges::count(candidate.stored_types, stored) > 0;
  });
  RequireSupport(row != std::end(kFormatRows), "the cpu kernel takes no weights of ",
                 TypeName(stored));
  return static_cast<uint8_t>(row - kFormatRows);
}

const WeightFormat& WeightFormatAt(uint8_t row, InstructionSet set) {
  return kFormatRows[row].built_for(set);
}

}  // namespace gs::cpu
