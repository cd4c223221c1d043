// Which pages of the KV cache are in use, and what the idle ones still hold.
#pragma once

#include <cstdint>
#include <list>
#include <span>
#include <unordered_map>
#include <vector>

namespace gs::text {

using Token = int32_t;
using Page = int32_t;

inline constexpr Page kNoPage = -1;

// A full page can be published under its tokens and the page before it. Any sequence that begins in
// the same way may then share it, also after its writer has ended.
class PagePool {
 public:
  // Idle pages are published ones that no sequence uses. While there are more than max_idle, Take
  // writes over one rather than touch new memory.
  PagePool(size_t page_count, size_t max_idle) : page_count_(page_count), max_idle_(max_idle) {}

  size_t size() const { return page_count_; }
  size_t touched() const { return entries_.size(); }
  size_t available() const { return page_count_ - entries_.size() + blank_.size() + idle_.size(); }

  // One must be available.
  Page Take();
  void Share(Page page);
  void Release(Page page);

  // The published page with these tokens after parent, which is kNoPage at a sequence's start.
  Page Find(Page parent, std::span<const Token> tokens) const;

  // The parent is published, and Find gives nothing.
  void Publish(Page page, Page parent, std::span<const Token> tokens);

  // For when the pages' content cannot be trusted. None may be in use.
  void ForgetAll();

 private:
  struct Entry {
    uint32_t users = 0;
    // Zero unless it is published. Never used twice, so that a page whose parent was written over
    // cannot be found.
    uint64_t edition = 0;
    uint64_t parent_edition = 0;
    std::vector<Token> tokens;
    std::list<Page>::iterator place_in_idle;
  };

  uint64_t EditionOf(Page page) const { return page == kNoPage ? 0 : entries_[page].edition; }
  void ForgetOldest();

  size_t page_count_;
  size_t max_idle_;
  uint64_t editions_ = 0;
  std::vector<Entry> entries_;  // Of the pages that have ever been taken.
  std::vector<Page> blank_;
  std::list<Page> idle_;  // The longest unused first.
  std::unordered_multimap<size_t, Page> published_;
};

}  // namespace gs::text
