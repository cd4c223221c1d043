#include "scheduler/scheduler.hpp"

#include <cmath>

namespace gs::text {
namespace {

// However deep it is, a prompt gets on.
constexpr size_t kLeastChunkTokens = 4;

}  // namespace

void Scheduler::Remove(Sequence& sequence) {
  Publish(sequence, sequence.computed);
  ReleasePages(sequence);
  if (std::erase(running_, &sequence) == 0) std::erase(waiting_, &sequence);
}

// Only sequences that are not in the step yet lose their pages, so all that is published is filled.
std::span<const Slice> Scheduler::Plan(const ChunkPace* pace) {
  slices_.clear();
  Budget(pace);
  for (size_t i = 0; i < running_.size() || AdmitNext(); ++i) {
    Sequence& sequence = *running_[i];
    if (!sequence.is_decoding()) {
      PlanPrompt(sequence);
      continue;
    }
    PlanDecoding(sequence);
    if (i == running_.size()) break;  // It was itself the youngest.
  }
  return slices_;
}

void Scheduler::Advance(const Slice& slice) {
  Sequence& sequence = *slice.sequence;
  sequence.computed = std::min(slice.end, sequence.tokens.size() - 1);
  sequence.first_pick = std::max(sequence.first_pick, sequence.computed);
  sequence.draft.clear();
}

void Scheduler::Abandon() {
  while (!running_.empty()) PreemptYoungest();
  pool_.ForgetAll();
}

std::span<const Token> Scheduler::TokensOfPage(const Sequence& sequence, size_t page) const {
  return std::span(sequence.tokens).subspan(page * limits_.page_tokens, limits_.page_tokens);
}

void Scheduler::Budget(const ChunkPace* pace) {
  const size_t decoding = std::ranges::count_if(running_, &Sequence::is_decoding);
  tokens_left_ = limits_.step_tokens;
  picks_left_ = limits_.picks;
  work_left_ = INFINITY;
  if (decoding == 0) return;
  tokens_left_ = std::min(tokens_left_, limits_.chunk_tokens);
  if (pace == nullptr) return;
  const size_t prompts = std::min(running_.size() + waiting_.size(), limits_.sequences) - decoding;
  work_left_ = pace->Allowance(decoding, prompts);
  if (work_left_ == 0) tokens_left_ = 0;
}

bool Scheduler::Grow(Sequence& sequence, size_t tokens) {
  if (PagesFor(tokens) > sequence.pages.size() + pool_.available()) return false;
  while (sequence.pages.size() < PagesFor(tokens)) sequence.pages.push_back(pool_.Take());
  return true;
}

void Scheduler::PlanDecoding(Sequence& sequence) {
  const size_t known = sequence.tokens.size();
  if (!Grow(sequence, known + sequence.draft.size())) sequence.draft.clear();
  while (!Grow(sequence, known)) {
    const bool is_youngest = running_.back() == &sequence;
    PreemptYoungest();
    ++preemptions_;
    if (is_youngest) return;
  }
  slices_.push_back({&sequence, known - 1, known - 1, known + sequence.draft.size()});
  Publish(sequence, known);
}

void Scheduler::PlanPrompt(Sequence& sequence) {
  const size_t most = std::min({sequence.tokens.size(), sequence.computed + tokens_left_,
                                sequence.first_pick + picks_left_});
  size_t end = sequence.computed;
  while (end < most && (work_left_ > 0 || end < sequence.computed + kLeastChunkTokens)) {
    work_left_ -= WorkOfToken(end++);
  }
  if (end == sequence.computed) return;
  const Slice slice{&sequence, sequence.computed, std::min(sequence.first_pick, end), end};
  tokens_left_ = work_left_ > 0 ? tokens_left_ - slice.size() : 0;
  picks_left_ -= slice.pick_count();
  slices_.push_back(slice);
  Publish(sequence, end);
}

bool Scheduler::AdmitNext() {
  if (waiting_.empty() || running_.size() == limits_.sequences) return false;
  if (tokens_left_ == 0 || picks_left_ == 0) return false;
  Sequence& sequence = *waiting_.front();
  std::vector<Page>& pages = sequence.pages;
  while ((pages.size() + 1) * limits_.page_tokens <= sequence.first_pick) {
    const Page parent = pages.empty() ? kNoPage : pages.back();
    const Page page = pool_.Find(parent, TokensOfPage(sequence, pages.size()));
    if (page == kNoPage) break;
    pool_.Share(page);
    pages.push_back(page);
  }
  // A page is left for each of the others, or the newcomer would soon be sent back.
  if (PagesFor(sequence.tokens.size()) + running_.size() > pages.size() + pool_.available()) {
    ReleasePages(sequence);
    return false;
  }
  sequence.published_pages = pages.size();
  sequence.computed = pages.size() * limits_.page_tokens;
  if (!std::exchange(sequence.has_run, true)) sequence.cached_tokens = sequence.computed;
  Grow(sequence, sequence.tokens.size());
  running_.push_back(&sequence);
  waiting_.pop_front();
  return true;
}

void Scheduler::PreemptYoungest() {
  Sequence& sequence = *running_.back();
  running_.pop_back();
  sequence.draft.clear();
  ReleasePages(sequence);
  waiting_.push_front(&sequence);
}

// A page is published as soon as a step is to fill it, since all tokens of a step are stored before
// any is read. If another has the same content, the sequence changes over once its own is full.
void Scheduler::Publish(Sequence& sequence, size_t tokens) {
  size_t& index = sequence.published_pages;
  for (; index < tokens / limits_.page_tokens; ++index) {
    const Page parent = index == 0 ? kNoPage : sequence.pages[index - 1];
    const Page twin = pool_.Find(parent, TokensOfPage(sequence, index));
    if (twin == kNoPage) {
      pool_.Publish(sequence.pages[index], parent, TokensOfPage(sequence, index));
    } else if ((index + 1) * limits_.page_tokens <= sequence.computed) {
      pool_.Share(twin);
      pool_.Release(std::exchange(sequence.pages[index], twin));
    } else {
      return;
    }
  }
}

// From the end, so that a prefix is forgotten after what follows it.
void Scheduler::ReleasePages(Sequence& sequence) {
  for (; !sequence.pages.empty(); sequence.pages.pop_back()) pool_.Release(sequence.pages.back());
  sequence.computed = sequence.published_pages = 0;
}

}  // namespace gs::text
