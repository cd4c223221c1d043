// Cuts a step of paged attention into tasks, each a block of one key head's queries on some of its
// stretches. How it is cut never changes a result; stretch.hpp says why.
#pragma once

#include "attention/paged_step.hpp"

namespace gs::cpu {

struct PagedOperands {
  const PagedStep& step;
  ConstHeads q;
  ConstHeads k;
  ConstHeads v;
  Heads<float> output;
  const float* sinks;
};

// Plain data, which depends on no sequence's length. In its sizes, the tokens are the queries of a
// batch of one, and `keys` is the most that a page table holds.
class PagedPlan {
 public:
  PagedPlan(const Device& device, const AttentionSizes& sizes, const AttentionRule& rule,
            const PageLayout& layout, WorkspaceLayout& workspace);

  const AttentionSizes& sizes() const { return sizes_; }
  const PageLayout& layout() const { return layout_; }

  void Run(Device& device, const PagedOperands& operands, float* workspace) const;

 private:
  using Tiles = std::array<KeyTile, kStretchTiles>;
  static constexpr size_t kWhole = SIZE_MAX;

  // Every key head has a task for each piece. Rows go by token, and then by the head in its group.
  struct Piece {
    const TokenRun* run;
    Interval rows;
    Interval keys;       // Those that any of the rows sees.
    Interval stretches;  // All that hold them, unless the block is divided.
    size_t partials;     // Where a divided block's results wait to be folded, or kWhole.

    size_t work() const;
  };

  struct Task {
    const Piece* piece;  // Null after the last.
    size_t head;
  };

  void Append(const PagedOperands& operands, size_t head) const;
  void ClearPadding(const PagedOperands& operands) const;

  template <typename Visit>
  void ForEachBlock(const PagedStep& step, const Visit& visit) const;
  std::span<const Piece> Divide(const PagedStep& step, size_t task_work, Piece* room) const;

  std::span<QueryRow> FindRows(const PagedOperands& operands, Task task, QueryRow* room) const;
  Tiles FindTiles(const PagedStep& step, Task task, size_t stretch) const;
  float* PartialsOf(Task task, size_t stretch, float* workspace) const;
  void Attend(const PagedOperands& operands, Task task, Task next, float* workspace,
              size_t thread) const;
  void Join(const PagedOperands& operands, Task task, float* workspace) const;
  void Finish(const PagedOperands& operands, std::span<QueryRow> rows, const float* totals) const;

  size_t partial_size() const { return PartialSize(sizes_.value_size); }

  const AttentionRoutines* routines_;
  AttentionSizes sizes_;
  AttentionRule rule_;
  PageLayout layout_;
  size_t pieces_offset_;
  size_t scratch_count_;  // Of each thread.
  size_t scratch_offset_;
  size_t partials_count_;
  size_t partials_offset_;
};

}  // namespace gs::cpu
