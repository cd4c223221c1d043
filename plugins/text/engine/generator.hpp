// Continuous batching: takes requests from any thread, and moves all of them on a step at a time.
#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "chat/answer_guides.hpp"
#include "engine/generation.hpp"
#include "scheduler/scheduler.hpp"

namespace gs::text {

// Its functions are those of draft/text.h.
class Generator {
 public:
  explicit Generator(Model& model);
  Generator(const Generator&) = delete;
  Generator& operator=(const Generator&) = delete;
  ~Generator();

  gs_request_id Submit(std::string_view json, gs_text_listener listener);
  void Cancel(gs_request_id id);
  gs_text_step Step(gs_interruption interruption);
  std::string Statistics() const;

 private:
  struct Counts {
    uint64_t running = 0;
    uint64_t waiting = 0;
    uint64_t pages_in_use = 0;
    uint64_t pages_touched = 0;
    uint64_t steps = 0;
    uint64_t decoding_steps = 0;
    uint64_t gear_steps = 0;
    uint64_t prompt_tokens = 0;
    uint64_t cached_tokens = 0;
    uint64_t new_tokens = 0;
    uint64_t drafted_tokens = 0;
    uint64_t accepted_tokens = 0;
    uint64_t preemptions = 0;
  };

  void RequireFit(std::span<const Token> prompt) const;
  void WarnOfKeys(const std::vector<std::string>& complaints);

  void TakeMail();
  void Draft();
  void Run(std::span<const Slice> slices, gs_interruption interruption, gs_text_step& step);
  void Deliver(const Slice& slice, size_t first_pick);
  void GiveUp(std::span<const Slice> slices, const gs_status& failure);
  void Retire(Generation& generation);
  bool PublishCounts();

  Model& model_;
  Dialect dialect_;
  AnswerGuides guides_;

  // The stepping thread's.
  bool is_paced_;
  size_t most_drafts_;
  Scheduler scheduler_;
  Decoder decoder_;
  ChunkPace pace_;
  DraftPrice draft_price_;
  Scratch scratch_;
  std::map<gs_request_id, std::unique_ptr<Generation>> generations_;
  Counts counts_;

  mutable std::mutex mutex_;  // Guards all below.
  gs_request_id last_id_ = 0;
  std::vector<std::unique_ptr<Generation>> submitted_;
  std::vector<gs_request_id> cancelled_;
  Counts published_counts_;
  std::set<std::string> warned_keys_;
};

}  // namespace gs::text
