// Decides which tokens of which sequences go into each step, and in which pages they are kept.
#pragma once

#include <deque>
#include <span>
#include <vector>

#include "scheduler/chunk_pace.hpp"
#include "scheduler/sequence.hpp"

namespace gs::text {

struct SchedulerLimits {
  size_t page_tokens;
  size_t pages;
  size_t idle_pages;  // See PagePool.
  size_t sequences;
  size_t step_tokens;   // Of prompts, in one step.
  size_t chunk_tokens;  // The same, in a step that also decodes.
  size_t picks = 128;   // Of prompts. Each may cost a whole row of logits.
};

// Sequences are served in the order of their arrival. Each one that decodes is in every step, and
// prompts fill up the rest. When pages run out, the youngest gives its own up and waits.
class Scheduler {
 public:
  explicit Scheduler(const SchedulerLimits& limits)
      : limits_(limits), pool_(limits.pages, limits.idle_pages) {}

  // It fits the pages when alone, and stays where it is until Remove.
  void Add(Sequence& sequence) { waiting_.push_back(&sequence); }

  // Not between Plan and that sequence's Advance.
  void Remove(Sequence& sequence);

  // Empty only if there is no sequence. Valid until the next call. Beside sequences that decode,
  // prompts get what the pace allows, or chunk_tokens without one.
  std::span<const Slice> Plan(const ChunkPace* pace = nullptr);

  // After the step, once the tokens that it gave are appended.
  static void Advance(const Slice& slice);

  // In place of Advance, after a step that did not finish: all that was computed is forgotten.
  void Abandon();

  std::span<Sequence* const> running() const { return running_; }
  size_t waiting_count() const { return waiting_.size(); }
  const PagePool& pool() const { return pool_; }
  uint64_t preemptions() const { return preemptions_; }

 private:
  size_t PagesFor(size_t tokens) const { return (tokens - 1) / limits_.page_tokens + 1; }
  std::span<const Token> TokensOfPage(const Sequence& sequence, size_t page) const;

  void Budget(const ChunkPace* pace);
  bool Grow(Sequence& sequence, size_t tokens);
  void PlanDecoding(Sequence& sequence);
  void PlanPrompt(Sequence& sequence);
  bool AdmitNext();
  void PreemptYoungest();
  void Publish(Sequence& sequence, size_t tokens);
  void ReleasePages(Sequence& sequence);

  SchedulerLimits limits_;
  PagePool pool_;
  std::vector<Sequence*> running_;  // The oldest first, and all older than those that wait.
  std::deque<Sequence*> waiting_;
  uint64_t preemptions_ = 0;

  // Of the step that is being planned.
  std::vector<Slice> slices_;
  size_t tokens_left_ = 0;
  size_t picks_left_ = 0;
  double work_left_ = 0;
};

}  // namespace gs::text
