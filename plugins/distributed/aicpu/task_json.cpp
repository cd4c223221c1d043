// Waits, tables and addresses as JSON.
#include "aicpu/task_json.hpp"

#include <fmt/core.h>

#include "aicpu/fault.hpp"

namespace gs::distributed {
namespace {

Operand OperandFromJson(const Field& pair) {
  const std::vector<int32_t> words = pair.Words();
  if (words.size() != 2) pair.Reject("[dimensions, attribute index]");
  return {words[0], words[1]};
}

Axes AxesFromJson(const Field& list, FaultKind too_long) {
  const std::vector<int32_t> words = list.Words();
  Ensure(words.size() <= Axes::kCapacity, too_long, list.path(), " has ", words.size(),
         " axes; a signal tensor has at most ", Axes::kCapacity);
  return Axes(words);
}

Json AxesJson(const Axes& axes) { return std::vector(axes.begin(), axes.end()); }

}  // namespace

Wait WaitFromJson(const Field& object) {
  return {.out = OperandFromJson(object["out"]),
          .pred = OperandFromJson(object["pred"]),
          .signal_coa = object["signal_coa"].Word(),
          .raw_shape = AxesFromJson(object["raw_shape"], FaultKind::kBadRank),
          .shape = AxesFromJson(object["shape"], FaultKind::kBadRank),
          .view_shape = AxesFromJson(object["view_shape"], FaultKind::kBadTileRank),
          .tile_shape = AxesFromJson(object["tile_shape"], FaultKind::kBadTileRank),
          .expected_sum = object["expected_sum"].Word(),
          .stride = object["stride"].Word(),
          .reset = object["reset"].Flag(),
          .short_form = object.Has("short_form") && object["short_form"].Flag()};
}

VirtualAddress AddressFromJson(const Field& object) {
  return {.offset = object["offset"].Unsigned(),
          .max_tile_num = object["max_tile_num"].Unsigned(),
          .group = object["group"].Unsigned(),
          .mem_type = object["mem_type"].Unsigned()};
}

std::vector<GroupContext> ContextsFromJson(const Field& list) {
  std::vector<GroupContext> contexts;
  for (const Field& context : list.Items()) {
    contexts.push_back({.rank_id = context["rank_id"].Unsigned(),
                        .rank_num = context["rank_num"].Unsigned(),
                        .status_index = context["status_index"].Unsigned(),
                        .win_status_size = context["win_status_size"].Unsigned(),
                        .win_addr = context["win_addr"].LongWords()});
  }
  return contexts;
}

Json WaitJson(const Wait& wait) {
  Json object = {{"out", {wait.out.dims, wait.out.coa}},
                 {"pred", {wait.pred.dims, wait.pred.coa}},
                 {"signal_coa", wait.signal_coa},
                 {"raw_shape", AxesJson(wait.raw_shape)},
                 {"shape", AxesJson(wait.shape)},
                 {"view_shape", AxesJson(wait.view_shape)},
                 {"tile_shape", AxesJson(wait.tile_shape)},
                 {"expected_sum", wait.expected_sum},
                 {"stride", wait.stride},
                 {"reset", wait.reset}};
  if (wait.short_form) object["short_form"] = true;
  return object;
}

Json DecodedJson(const TaskCode& code) {
  const Wait& wait = code.wait;
  const CodeLayout at = LayoutOf(wait);
  return {{"opcode", code.opcode},
          {"out_index", CodeLayout::kOut},
          {"in_index", CodeLayout::kPred},
          {"raw_shape_index", CodeLayout::kRawShape},
          {"shape_index", at.shape()},
          {"attr_index", at.expected_sum()},
          {"dim", at.dims},
          {"raw_shape", AxesJson(wait.raw_shape)},
          {"shape", AxesJson(wait.shape)},
          {"expected_sum", wait.expected_sum},
          {"stride", wait.stride},
          {"reset", wait.reset},
          {"tile_shape", AxesJson(wait.tile_shape)},
          {"view_shape", AxesJson(wait.view_shape)},
          {"view_tile_strides", AxesJson(code.tiling.view_tile_strides)},
          {"view_index_strides", AxesJson(code.tiling.view_index_strides)},
          {"view_tile_num", code.tiling.view_tile_num},
          {"total_tile_num", code.tiling.total_tile_num}};
}

Json ResolvedJson(const ResolvedSignal& signal) {
  return {{"raw_index", signal.raw_index},
          {"offset", AxesJson(signal.offset)},
          {"vaddr", HexText(signal.vaddr)},
          {"rank_num", signal.rank_num},
          {"base_addr", HexText(signal.base_addr)},
          {"lane", signal.lane()},
          {"tile_index", signal.tile_index},
          {"signal_word_offset", signal.signal_word_offset},
          {"signal_addr", HexText(signal.signal_addr)}};
}

Json AddressJson(const VirtualAddress& address) {
  return {{"offset", HexText(address.offset)},
          {"max_tile_num", address.max_tile_num},
          {"group", address.group},
          {"mem_type", address.mem_type}};
}

std::string HexText(uint64_t value) { return fmt::format("{:#x}", value); }

}  // namespace gs::distributed
