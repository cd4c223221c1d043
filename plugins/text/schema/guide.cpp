// Tries the vocabulary against a sequence's automaton.
#include <algorithm>
#include <limits>

#include "gearshift/cpp/error.hpp"
#include "schema/automaton.hpp"
#include "schema/schema.hpp"

namespace gs::text {
namespace {

constexpr size_t kMaxKnownSets = 128;
constexpr size_t kTokensPerWord = 64;

}  // namespace

SortedTokens::SortedTokens(std::vector<std::string_view> bytes_by_id)
    : bytes_by_id_(std::move(bytes_by_id)) {
  for (size_t id = 0; id < bytes_by_id_.size(); ++id) {
    if (!bytes_by_id_[id].empty()) entries_.push_back({static_cast<int32_t>(id), 0});
  }
  std::ranges::sort(entries_, {}, [&](const Entry& entry) { return BytesOf(entry.id); });
  std::string_view before;
  for (Entry& entry : entries_) {
    const std::string_view bytes = BytesOf(entry.id);
    entry.shared_bytes =
        static_cast<uint32_t>(std::ranges::mismatch(bytes, before).in1 - bytes.begin());
    before = bytes;
  }
}

std::string_view SortedTokens::BytesOf(int32_t id) const {
  const auto index = static_cast<size_t>(id);
  return index < bytes_by_id_.size() ? bytes_by_id_[index] : std::string_view();
}

SchemaGuide::SchemaGuide(std::shared_ptr<const Grammar> grammar, const SortedTokens& tokens,
                         std::span<const int32_t> stop_ids)
    : automaton_(std::make_unique<Automaton>(std::move(grammar))),
      tokens_(&tokens),
      stop_ids_(stop_ids),
      state_(automaton_->Start()) {}

SchemaGuide::SchemaGuide(SchemaGuide&&) noexcept = default;
SchemaGuide& SchemaGuide::operator=(SchemaGuide&&) noexcept = default;
SchemaGuide::~SchemaGuide() = default;

bool SchemaGuide::Allows(int32_t id) {
  if (std::ranges::count(stop_ids_, id) > 0) return automaton_->IsWhole(state_);
  Automaton::State state = state_;
  for (const char byte : tokens_->BytesOf(id)) state = automaton_->Next(state, byte);
  return state != Automaton::kRefused && !tokens_->BytesOf(id).empty();
}

void SchemaGuide::Mask(std::span<float> logits) {
  constexpr float kNever = -std::numeric_limits<float>::infinity();
  const TokenSet& allowed = AllowedTokens();
  const size_t known = std::min(logits.size(), tokens_->id_count());
  for (size_t id = 0; id < known; ++id) {
    const bool is_allowed = (allowed[id / kTokensPerWord] >> id % kTokensPerWord & 1) != 0;
    logits[id] = is_allowed ? logits[id] : kNever;
  }
  std::ranges::fill(logits.subspan(known), kNever);
  RequireSupport(std::ranges::any_of(logits, [](float logit) { return logit != kNever; }),
                 "the model has no token that the schema allows next");
}

void SchemaGuide::Accept(int32_t id) {
  for (const char byte : tokens_->BytesOf(id)) state_ = automaton_->Next(state_, byte);
  if (!automaton_->is_crowded()) return;
  state_ = automaton_->KeepOnly(state_);
  known_sets_.clear();
}

bool SchemaGuide::is_finished() const { return !automaton_->CanGoOn(state_); }

const SchemaGuide::TokenSet& SchemaGuide::AllowedTokens() {
  for (const auto& [state, known] : known_sets_) {
    if (state == state_) return known;
  }
  TokenSet allowed(tokens_->id_count() / kTokensPerWord + 1);
  const auto set = [&](int32_t id, bool is_allowed) {
    const auto index = static_cast<size_t>(id);
    const uint64_t bit = uint64_t{1} << index % kTokensPerWord;
    uint64_t& word = allowed[index / kTokensPerWord];
    word = is_allowed ? word | bit : word & ~bit;
  };
  // The state after each byte of the last token that was tried, as far as it was not refused.
  std::vector<Automaton::State> path = {state_};
  for (const auto& [id, shared_bytes] : tokens_->entries()) {
    if (shared_bytes >= path.size()) continue;
    const std::string_view bytes = tokens_->BytesOf(id);
    path.resize(shared_bytes + 1);
    while (path.size() <= bytes.size()) {
      const Automaton::State next = automaton_->Next(path.back(), bytes[path.size() - 1]);
      if (next == Automaton::kRefused) break;
      path.push_back(next);
    }
    set(id, path.size() > bytes.size());
  }
  for (const int32_t id : stop_ids_) {
    if (static_cast<size_t>(id) < tokens_->id_count()) set(id, automaton_->IsWhole(state_));
  }
  if (known_sets_.size() == kMaxKnownSets) known_sets_.clear();
  return known_sets_.emplace_back(state_, std::move(allowed)).second;
}

}  // namespace gs::text
