// Codes, signals and addresses, explained for people.
#include "aicpu/explain.hpp"

#include <fmt/format.h>

#include "aicpu/address.hpp"
#include "aicpu/task_json.hpp"

namespace gs::distributed {
namespace {

std::string Spaced(std::span<const int32_t> words) {
  return fmt::format("{}", fmt::join(words, " "));
}

}  // namespace

std::string ExplainCode(std::span<const int32_t> words, const TaskCode& code) {
  const CodeLayout at = LayoutOf(code.wait);
  Table table({"word", "field", "value", "meaning"});
  size_t next = 0;
  const auto row = [&](size_t count, const char* field, const char* meaning) {
    table.AddRow({count == 1 ? StrCat(next) : StrCat(next, '-', next + count - 1), field,
                  Spaced(words.subspan(next, count)), meaning});
    next += count;
  };
  row(1, "opcode", code.opcode == kDefaultWaitOpcode ? "wait until" : "not the default of a wait");
  row(1, "length", "of the output section");
  row(2, "out", "the ordering token: its dimensions and first attribute");
  row(1, "length", "of the input section");
  row(2, "pred", "the predecessor's token: its dimensions and first attribute");
  row(1, "dim", "dimensions of the signal tensor");
  row(1, "signal_coa", "first attribute of the signal tensor");
  row(1, "length", "of the shape section");
  row(at.dims, "raw_shape", "the whole tensor: lanes, then the data's axes");
  row(at.dims, "shape", "this tile; it does not affect the address");
  row(1, "length", code.wait.short_form ? "of the attributes, less one" : "of the attributes");
  row(1, "expected_sum", "the wait ends when the signal equals this");
  row(1, "stride", "words from one signal to the next");
  row(1, "reset", code.wait.reset ? "the signal then returns to 0" : "the signal keeps its value");
  row(1, "tiled axes", "how many of the last axes are tiled");
  row(at.tiled, "tile_shape", "the elements that one signal stands for");
  row(at.tiled, "view_shape", "the slab that is cut into tiles");
  row(at.tiled, "view_tile_strides", "step of the tile number along each axis of a view");
  row(at.tiled, "view_index_strides", "step of the view number along each axis");
  row(1, "view_tile_num", "tiles in a view");
  row(1, "total_tile_num", "tiles in a lane");
  if (next < words.size() && words[next] == 0) row(1, "padding", "makes the length even");
  if (next == words.size()) return table.Text();
  return StrCat(table.Text(), "Ignored after the code: ", words.size() - next, " of ", words.size(),
                " words.\n");
}

std::string ExplainSignal(const TaskCode& code, const ResolvedSignal& signal) {
  const VirtualAddress buffer = DecodeAddress(signal.vaddr);
  Table table({"resolved", "value", "meaning"});
  table.AddRow({"raw_index", StrCat(signal.raw_index), "the signal tensor's place in the tables"});
  table.AddRow({"offset", Spaced(signal.offset), "in elements, from the tensor's origin"});
  table.AddRow({"vaddr", HexText(signal.vaddr),
                StrCat("byte ", buffer.offset, " of a window of group ", buffer.group)});
  table.AddRow({"rank_num", StrCat(signal.rank_num), "ranks in that group"});
  table.AddRow({"base_addr", HexText(signal.base_addr), "that byte of this rank's status window"});
  table.AddRow({"lane", StrCat(signal.lane()), "the row of signals"});
  table.AddRow({"tile_index", StrCat(signal.tile_index), "the tile that holds the offset"});
  table.AddRow(
      {"signal_word_offset", StrCat(signal.signal_word_offset),
       fmt::format("(lane * {} + tile_index) * {}", code.tiling.total_tile_num, code.wait.stride)});
  table.AddRow({"signal_addr", HexText(signal.signal_addr),
                StrCat("byte ", signal.signal_addr - signal.base_addr + buffer.offset,
                       " of the status window")});
  return table.Text();
}

std::string ExplainAddress(uint64_t vaddr) {
  const VirtualAddress address = DecodeAddress(vaddr);
  Table table({"field", "value", "meaning"});
  table.AddRow({"vaddr", HexText(vaddr), "the same place on every rank"});
  table.AddRow({"offset", StrCat(address.offset), "bytes from the start of the window"});
  table.AddRow({"max_tile_num", StrCat(address.max_tile_num), "the most tiles signalled on it"});
  table.AddRow({"group", StrCat(address.group), "the ranks that share the window"});
  table.AddRow({"mem_type", StrCat(address.mem_type), "0 is the data window, 1 the status window"});
  return table.Text();
}

}  // namespace gs::distributed
