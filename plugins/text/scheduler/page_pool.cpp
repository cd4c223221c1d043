#include "scheduler/page_pool.hpp"

#include <algorithm>
#include <string_view>

namespace gs::text {
namespace {

size_t PageHash(uint64_t parent_edition, std::span<const Token> tokens) {
  const std::string_view bytes(reinterpret_cast<const char*>(tokens.data()), tokens.size_bytes());
  return std::hash<std::string_view>()(bytes) + parent_edition;
}

}  // namespace

Page PagePool::Take() {
  if (blank_.empty() && (touched() == page_count_ || idle_.size() > max_idle_)) ForgetOldest();
  if (blank_.empty()) {
    blank_.push_back(static_cast<Page>(entries_.size()));
    entries_.emplace_back();
  }
  const Page page = blank_.back();
  blank_.pop_back();
  entries_[page].users = 1;
  return page;
}

void PagePool::Share(Page page) {
  Entry& entry = entries_[page];
  if (entry.users++ == 0) idle_.erase(entry.place_in_idle);
}

void PagePool::Release(Page page) {
  Entry& entry = entries_[page];
  if (--entry.users > 0) return;
  if (entry.edition == 0) {
    blank_.push_back(page);
    return;
  }
  entry.place_in_idle = idle_.insert(idle_.end(), page);
}

Page PagePool::Find(Page parent, std::span<const Token> tokens) const {
  const uint64_t parent_edition = EditionOf(parent);
  auto [match, end] = published_.equal_range(PageHash(parent_edition, tokens));
  for (; match != end; ++match) {
    const Entry& entry = entries_[match->second];
    if (entry.parent_edition == parent_edition && std::ranges::equal(entry.tokens, tokens)) {
      return match->second;
    }
  }
  return kNoPage;
}

void PagePool::Publish(Page page, Page parent, std::span<const Token> tokens) {
  Entry& entry = entries_[page];
  entry.edition = ++editions_;
  entry.parent_edition = EditionOf(parent);
  entry.tokens.assign(tokens.begin(), tokens.end());
  published_.emplace(PageHash(entry.parent_edition, tokens), page);
}

void PagePool::ForgetAll() {
  while (!idle_.empty()) ForgetOldest();
}

void PagePool::ForgetOldest() {
  const Page page = idle_.front();
  idle_.pop_front();
  Entry& entry = entries_[page];
  auto match = published_.equal_range(PageHash(entry.parent_edition, entry.tokens)).first;
  while (match->second != page) ++match;
  published_.erase(match);
  entry.edition = 0;
  blank_.push_back(page);
}

}  // namespace gs::text
