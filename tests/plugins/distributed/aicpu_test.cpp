// Seeded properties of task codes, signals, addresses and pasted words.
#include <gmock/gmock.h>

#include <algorithm>
#include <atomic>
#include <limits>
#include <numeric>
#include <random>
#include <set>
#include <sstream>
#include <thread>

#include "aicpu/address.hpp"
#include "aicpu/fault.hpp"
#include "aicpu/signal.hpp"
#include "aicpu/word_text.hpp"

namespace gs::distributed {
namespace {

using Words = std::vector<int32_t>;

constexpr int kRounds = 2000;
constexpr int32_t kLargest = std::numeric_limits<int32_t>::max();
constexpr uint64_t kWindow = 0x7000'0000;
constexpr uint64_t kWindowBytes = 1 << 24;

// One tensor at the start of the only rank's status window.
ResolvedSignal ResolveAt(const TaskCode& code, const Words& offset) {
  std::vector<uint64_t> op_attrs = {0, 0};
  op_attrs.insert(op_attrs.end(), offset.begin(), offset.end());
  const std::vector<uint64_t> zero = {0};
  const std::vector<GroupContext> contexts = {{0, 1, 1, kWindowBytes, {0, kWindow, 0}}};
  return ResolveSignal(code, {{op_attrs, {}}, zero, zero, contexts});
}

// Where each tile starts along an axis, found by walking it.
Words TileStarts(int32_t raw, int32_t view, int32_t tile) {
  Words starts;
  for (int32_t origin = 0; origin < raw; origin += view) {
    for (int32_t inside = 0; inside < view; inside += tile) starts.push_back(origin + inside);
  }
  return starts;
}

class Aicpu : public testing::Test {
 protected:
  int32_t Between(int32_t low, int32_t high) {
    return std::uniform_int_distribution(low, high)(random_);
  }
  int32_t AnyWord() { return Between(-kLargest - 1, kLargest); }
  size_t IndexInto(const Words& words) { return random_() % words.size(); }

  Wait AnyWait() {
    Wait wait{.out = {AnyWord(), AnyWord()},
              .pred = {AnyWord(), AnyWord()},
              .signal_coa = 1,
              .expected_sum = AnyWord(),
              .stride = Between(1, 16),
              .reset = Between(0, 1) == 1,
              .short_form = Between(0, 3) == 0};
    const int32_t dims = Between(3, 5);
    const int32_t tiled = Between(2, dims - 1);
    for (int32_t axis = 0; axis < dims; ++axis) {
      const int32_t view = Between(1, 5);
      wait.raw_shape.push_back(view * Between(1, 2));
      wait.shape.push_back(Between(1, view));
      if (axis < dims - tiled) continue;
      wait.view_shape.push_back(view);
      wait.tile_shape.push_back(Between(1, 6));
    }
    return wait;
  }

  // Any of the ways in which a logger prints words.
  std::string AnyLog(const Words& words) {
    const std::array prefixes = {"", "[INFO] 2026-08-22 10:00:01.123 [41] code: ", "rank 3 dump="};
    const std::array separators = {" ", ", ", " | ", "\t"};
    const char* prefix = prefixes.at(random_() % prefixes.size());
    const char* separator = separators.at(random_() % separators.size());
    const auto per_line = static_cast<size_t>(Between(1, 50));
    const int32_t style = Between(0, 3);
    std::ostringstream text;
    for (size_t i = 0; i < words.size(); ++i) {
      if (i % per_line == 0) text << "\r\n" << prefix;
      if (style == 0) text << words[i];
      if (style == 1) text << static_cast<uint32_t>(words[i]);
      if (style >= 2) text << std::hex << (style == 3 ? "0x" : "") << words[i];
      text << separator;
    }
    return text.str();
  }

  std::mt19937_64 random_{271};
};

TEST_F(Aicpu, DecodingUndoesEncoding) {
  for (int round = 0; round < kRounds; ++round) {
    const Wait wait = AnyWait();
    const int32_t opcode = AnyWord();
    Words words = EncodeTask(wait, opcode);
    ASSERT_EQ(words.size(),
              (wait.short_form ? 17 : 18) + 2 * wait.raw_shape.size() + 4 * wait.tile_shape.size());
    words.push_back(AnyWord());
    const TaskCode code = DecodeTask(words);
    ASSERT_EQ(code.opcode, opcode);
    ASSERT_TRUE(code.wait == wait) << testing::PrintToString(words);
  }
}

TEST_F(Aicpu, EveryCutIsRefused) {
  for (int round = 0; round < 30; ++round) {
    const Wait wait = AnyWait();
    const Words words = EncodeTask(wait);
    const size_t after_shapes = 10 + 2 * wait.raw_shape.size();
    for (size_t size = 0; size < words.size() - (wait.short_form ? 0 : 1); ++size) {
      const Words cut(words.data(), words.data() + size);
      const bool at_attributes = size == after_shapes || size == after_shapes + 1;
      const FaultKind kind = at_attributes ? FaultKind::kMissingAttributes : FaultKind::kTruncated;
      ASSERT_THAT([&] { DecodeTask(cut); },
                  testing::Throws<Fault>(testing::Property(&Fault::kind, kind)));
    }
  }
}

TEST_F(Aicpu, ADamagedCodeIsRefusedOrStaysInsideTheWindow) {
  const Words extremes = {0, -1, 1, 2, 5, 65536, kLargest, -kLargest - 1};
  std::set<FaultKind> kinds;
  int accepted = 0;
  for (int round = 0; round < 5 * kRounds; ++round) {
    Words words = EncodeTask(AnyWait());
    for (int hits = Between(1, 3); hits > 0; --hits) {
      words[IndexInto(words)] = extremes[IndexInto(extremes)];
    }
    try {
      const TaskCode code = DecodeTask(words);
      Words last;
      for (const int32_t extent : code.wait.raw_shape) last.push_back(extent - 1);
      ASSERT_LE(ResolveAt(code, last).signal_addr - kWindow, kWindowBytes - 4);
      ++accepted;
    } catch (const Fault& fault) {
      kinds.insert(fault.kind());
    }
  }
  EXPECT_GT(accepted, 0);
  EXPECT_GE(kinds.size(), 8);
}

TEST_F(Aicpu, EachTileHasANumberOfItsOwn) {
  for (int round = 0; round < 100; ++round) {
    const Wait wait = AnyWait();
    const TaskCode code = DecodeTask(EncodeTask(wait));
    const size_t untiled = wait.raw_shape.size() - wait.tile_shape.size();
    std::vector<Words> offsets = {Words(untiled, 0)};
    for (size_t i = 0; i < wait.tile_shape.size(); ++i) {
      std::vector<Words> longer;
      for (const int32_t start :
           TileStarts(wait.raw_shape[untiled + i], wait.view_shape[i], wait.tile_shape[i])) {
        for (const Words& offset : offsets) longer.emplace_back(offset).push_back(start);
      }
      offsets = longer;
    }
    Words numbers;
    numbers.reserve(offsets.size());
    for (const Words& offset : offsets) numbers.push_back(ResolveAt(code, offset).tile_index);
    std::ranges::sort(numbers);
    Words all(static_cast<size_t>(code.tiling.total_tile_num));
    std::iota(all.begin(), all.end(), 0);
    ASSERT_EQ(numbers, all);
  }
}

TEST_F(Aicpu, AWordOffsetThatWouldWrapToZeroIsRefused) {
  // lane * tiles * stride is 2^30 * 2^30 * 2^30.
  const Wait wait{.signal_coa = 1,
                  .raw_shape = Axes(Words{kLargest, 1 << 15, 1 << 15}),
                  .shape = Axes(Words{1, 1, 1}),
                  .view_shape = Axes(Words{1, 1}),
                  .tile_shape = Axes(Words{1, 1}),
                  .stride = 1 << 30};
  const TaskCode code = DecodeTask(EncodeTask(wait));
  EXPECT_THAT([&] { ResolveAt(code, {1 << 30, 0, 0}); },
              testing::Throws<Fault>(testing::Property(&Fault::kind, FaultKind::kWindowOverflow)));
}

TEST_F(Aicpu, AddressesSurviveTheRoundTrip) {
  for (int round = 0; round < kRounds; ++round) {
    const VirtualAddress address{random_() >> 22, random_() % 4096, random_() % 4, random_() % 4};
    ASSERT_TRUE(DecodeAddress(EncodeAddress(address)) == address);
  }
}

TEST_F(Aicpu, PastedWordsAreReadInTheirOwnBase) {
  for (int round = 0; round < kRounds; ++round) {
    const Words words = EncodeTask(AnyWait(), AnyWord());
    const std::string log = AnyLog(words);
    ASSERT_EQ(ReadWordText(log).words, words) << log;
  }
}

TEST_F(Aicpu, AMistypedWordNeverGivesAnotherCode) {
  for (int round = 0; round < kRounds; ++round) {
    Words words = EncodeTask(AnyWait());
    words[IndexInto(words) % (words.size() - 1)] = 0x777777;  // Any word but the padding.
    std::string log = AnyLog(words);
    const size_t marker = std::min(log.find("777777"), log.find("7829367"));
    log.replace(marker + 1, 1, "?");
    ASSERT_THROW(DecodeTask(ReadWordText(log).words), Fault) << log;
  }
}

TEST_F(Aicpu, APollSeesWhatWasPutBeforeTheSignal) {
  int32_t word = 0;
  int payload = 0;
  const std::jthread sender([&] {
    payload = 42;
    std::atomic_ref(word).fetch_add(3, std::memory_order_release);
  });
  while (!PollSignal(word, 3, /*reset=*/true)) std::this_thread::yield();
  EXPECT_EQ(payload, 42);
  EXPECT_FALSE(PollSignal(word, 3, /*reset=*/true));
}

}  // namespace
}  // namespace gs::distributed
