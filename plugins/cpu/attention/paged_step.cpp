#include "attention/paged_step.hpp"

#include "gearshift/ops/attention/paged.hpp"

namespace gs::cpu {

PagedStep::PagedStep(const Launch& launch, const PageLayout& layout, const AttentionRule& rule,
                     std::span<TokenRun> runs, std::span<size_t> slots)
    : layout_(layout),
      rule_(rule),
      pages_(launch.input(ops::PagedAttention::kPages)),
      tables_(launch.input(ops::PagedAttention::kPageTables)),
      table_width_(CountFromEnd(tables_.shape, 1)),
      runs_(FindRuns(launch, runs)) {
  for (const TokenRun& run : runs_) CheckPages(run);
  CheckSlotsDiffer(slots);
}

std::span<const TokenRun> PagedStep::FindRuns(const Launch& launch,
                                              std::span<TokenRun> room) const {
  const gs_tensor& sequences = launch.input(ops::PagedAttention::kSequences);
  const gs_tensor& positions = launch.input(ops::PagedAttention::kPositions);
  const size_t table_count = CountFromEnd(tables_.shape, 2);
  size_t count = 0;
  for (size_t token = 0; token < room.size(); ++token) {
    const int64_t given = IndexAt(sequences, token);
    if (given == ops::PagedAttention::kPadding) continue;
    // A negative index becomes too large.
    const auto sequence = static_cast<size_t>(given);
    const auto position = static_cast<size_t>(IndexAt(positions, token));
    if (sequence >= table_count) {
      Fail(GS_OUT_OF_RANGE, "token ", token, " is of sequence ", given, ", but there are ",
           table_count, " page tables");
    }
    if (position / layout_.tokens >= table_width_) {
      Fail(GS_OUT_OF_RANGE, "token ", token, " is at position ", IndexAt(positions, token),
           ", but a page table has ", table_width_, " pages of ", layout_.tokens, " tokens");
    }
    TokenRun* last = count > 0 ? &room[count - 1] : nullptr;
    if (last != nullptr && last->sequence == sequence &&
        last->first_token + last->tokens == token &&
        last->first_position + last->tokens == position) {
      ++last->tokens;
    } else {
      room[count++] = {token, 1, sequence, position};
    }
  }
  return room.first(count);
}

// Entries before the window and after the last token are never read, and may hold anything.
void PagedStep::CheckPages(const TokenRun& run) const {
  const size_t page_count = CountFromEnd(pages_.shape, 2);
  const size_t end = DivideUp(run.first_position + run.tokens, layout_.tokens);
  for (size_t entry = Reach(run.first_position).begin / layout_.tokens; entry < end; ++entry) {
    const int64_t page = PageAt(run.sequence, entry);
    if (static_cast<size_t>(page) < page_count) continue;
    Fail(GS_OUT_OF_RANGE, "entry ", entry, " of page table ", run.sequence, " is ", page,
         ", but there are ", page_count, " pages");
  }
}

// It is what happens when sequences share a page that is not yet full.
void PagedStep::CheckSlotsDiffer(std::span<size_t> slots) const {
  size_t count = 0;
  for (const TokenRun& run : runs_) {
    for (size_t i = 0; i < run.tokens; ++i) {
      const size_t position = run.first_position + i;
      const auto page = static_cast<size_t>(PageAt(run.sequence, position / layout_.tokens));
      slots[count++] = page * layout_.tokens + position % layout_.tokens;
    }
  }
  slots = slots.first(count);
  std::ranges::sort(slots);
  const auto twice = std::ranges::adjacent_find(slots);
  if (twice == slots.end()) return;
  Fail(GS_INVALID_ARGUMENT, "two tokens would both be stored in place ", *twice % layout_.tokens,
       " of page ", *twice / layout_.tokens);
}

}  // namespace gs::cpu
