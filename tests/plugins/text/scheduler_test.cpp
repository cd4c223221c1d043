// The scheduler with a stand-in for the model, which reads the pages as attention would.
#include "scheduler/scheduler.hpp"

#include <gtest/gtest.h>

#include <list>
#include <random>

#include "scheduler/drafter.hpp"

namespace gs::text {
namespace {

using Ids = std::vector<Token>;

constexpr size_t kPageTokens = 4;

// What a position stores depends on all tokens up to it, as keys and values do.
uint64_t StateAfter(uint64_t before, Token token) {
  return (before + token + 1) * 0x9E3779B97F4A7C15;
}
Token ChoiceAfter(uint64_t state) { return static_cast<Token>(state >> 63); }

Ids ContinuedAlone(Ids tokens, size_t length) {
  uint64_t state = 0;
  for (size_t i = 0; i + 1 < length; ++i) {
    state = StateAfter(state, tokens[i]);
    if (i + 1 == tokens.size()) tokens.push_back(ChoiceAfter(state));
  }
  return tokens;
}

class Simulation {
 public:
  explicit Simulation(const SchedulerLimits& limits)
      : scheduler(limits), limits_(limits), memory_(limits.pages * kPageTokens) {}

  Sequence& Add(const Ids& prompt, size_t new_tokens) {
    scheduler.Add(sequences.emplace_back(prompt, new_tokens, memory_.size(), SIZE_MAX));
    return sequences.back();
  }

  std::vector<Slice> Step(const ChunkPace* pace = nullptr) {
    const std::span planned = scheduler.Plan(pace);
    std::vector<Slice> slices(planned.begin(), planned.end());
    EXPECT_LE(slices.size(), limits_.sequences);
    for (const Slice& slice : slices) Store(slice);
    for (const Slice& slice : slices) Read(slice);
    for (const Slice& slice : slices) {
      Scheduler::Advance(slice);
      Sequence& sequence = *slice.sequence;
      if (sequence.tokens.size() == sequence.max_length) scheduler.Remove(sequence);
    }
    return slices;
  }

  // A step that was cut short may have written anything.
  void Interrupt() {
    scheduler.Plan();
    std::ranges::fill(memory_, 0);
    scheduler.Abandon();
  }

  void Finish() {
    while (!Step().empty()) {
    }
  }

  std::list<Sequence> sequences;
  Scheduler scheduler;

 private:
  uint64_t& Place(const Sequence& sequence, size_t position) {
    return memory_.at(sequence.pages.at(position / kPageTokens) * kPageTokens +
                      position % kPageTokens);
  }

  void Store(const Slice& slice) {
    uint64_t state = 0;
    for (size_t position = 0; position < slice.end; ++position) {
      state = StateAfter(state, slice.sequence->At(position));
      if (position >= slice.begin) Place(*slice.sequence, position) = state;
    }
  }

  void Read(const Slice& slice) {
    Sequence& sequence = *slice.sequence;
    const size_t known = sequence.tokens.size();
    uint64_t state = 0;
    for (size_t position = 0; position < slice.end; ++position) {
      if (position >= known && sequence.tokens[position] != sequence.draft[position - known])
        return;
      state = StateAfter(state, sequence.tokens[position]);
      ASSERT_EQ(Place(sequence, position), state) << "position " << position;
      if (position >= slice.first_pick) sequence.tokens.push_back(ChoiceAfter(state));
    }
  }

  SchedulerLimits limits_;
  std::vector<uint64_t> memory_;
};

SchedulerLimits Roomy() {
  return {.page_tokens = kPageTokens,
          .pages = 1000,
          .idle_pages = 1000,
          .sequences = 8,
          .step_tokens = 32,
          .chunk_tokens = 8};
}

void GuessAtRandom(const Scheduler& scheduler, std::mt19937& random) {
  for (Sequence* sequence : scheduler.running()) {
    if (!sequence->is_decoding()) continue;
    sequence->draft.resize(
        std::min<size_t>(random() % 6, sequence->max_length - sequence->tokens.size() - 1));
    for (Token& token : sequence->draft) token = static_cast<Token>(random() % 2);
  }
}

TEST(Scheduler, AnyTrafficGivesWhatEachSequenceWouldAlone) {
  uint64_t preemptions = 0;
  size_t cached = 0;
  for (uint32_t seed = 0; seed < 150; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    const size_t pages = 10 + random() % 20;
    Simulation run(
        {kPageTokens, pages, random() % 8, 1 + random() % 6, 1 + random() % 24, 1 + random() % 8});
    for (int turn = 0; turn < 60; ++turn) {
      if (random() % 3 == 0) {
        Ids prompt(1 + random() % 20);  // Mostly zeros, so that many begin alike.
        for (Token& token : prompt) token = random() % 8 == 0 ? 1 : 0;
        run.Add(prompt, 1 + random() % 20);
      }
      GuessAtRandom(run.scheduler, random);
      if (random() % 40 == 0) run.Interrupt();
      if (random() % 30 == 0 && !run.scheduler.running().empty()) {
        Sequence& cancelled = *run.scheduler.running().front();
        run.scheduler.Remove(cancelled);
        cancelled.max_length = cancelled.tokens.size();
      }
      run.Step();
    }
    run.Finish();
    for (const Sequence& sequence : run.sequences) {
      const Ids prompt(sequence.tokens.data(), sequence.tokens.data() + sequence.prompt_tokens);
      ASSERT_EQ(sequence.tokens, ContinuedAlone(prompt, sequence.max_length));
      cached += sequence.cached_tokens;
    }
    ASSERT_EQ(run.scheduler.pool().available(), pages);
    preemptions += run.scheduler.preemptions();
  }
  EXPECT_GT(preemptions, 50);
  EXPECT_GT(cached, 1000);
}

TEST(Scheduler, ALongPromptGoesInChunksBetweenDecodingSteps) {
  Simulation run(Roomy());
  const Sequence& talker = run.Add({1}, 100);
  run.Step();
  const Sequence& reader = run.Add(Ids(80, 2), 1);
  for (size_t step = 1; step <= 10; ++step) {
    const std::vector<Slice> slices = run.Step();
    ASSERT_EQ(slices.size(), 2);
    EXPECT_EQ(slices[1].size(), 8);
    EXPECT_EQ(slices[1].pick_count(), step == 10 ? 1 : 0);
    EXPECT_EQ(talker.tokens.size(), 2 + step);
  }
  EXPECT_EQ(reader.tokens.size(), 81);
}

// A made-up machine.
struct Costs {
  double step_seconds;
  double token_seconds;
  double doubling_depth;
};

double TimedStep(Simulation& run, ChunkPace& pace, const Costs& costs) {
  ChunkPace::Step step{.seconds = costs.step_seconds};
  for (const Slice& slice : run.Step(&pace)) {
    const bool decodes = slice.begin >= slice.sequence->prompt_tokens;
    step.decoding += decodes ? 1 : 0;
    for (size_t at = slice.begin; at < slice.end; ++at) {
      step.seconds += costs.token_seconds * (1 + static_cast<double>(at) / costs.doubling_depth);
      step.prompt_work += decodes ? 0 : WorkOfToken(at);
    }
  }
  pace.Observe(step);
  return step.seconds;
}

TEST(Scheduler, APacedPromptDelaysNoTokenByFiveStepsAndOneAloneIsNotPaced) {
  constexpr Token kStreams = 16;
  constexpr size_t kPrompt = 2000;
  for (const Costs& costs : {Costs{5e-3, 1e-3, 500}, {4e-2, 2e-3, 4000}, {5e-3, 2e-5, 2000}}) {
    Simulation run({kPageTokens, 4000, 0, 32, 512, SIZE_MAX});
    ChunkPace pace;
    const Sequence& alone = run.Add(Ids(600, 3), 1);
    TimedStep(run, pace, costs);
    EXPECT_EQ(alone.computed, 512);
    for (Token i = 0; i < kStreams; ++i) run.Add({10 + i}, 500);
    double usual = 0;
    for (int i = 0; i < 8; ++i) usual = TimedStep(run, pace, costs);

    const Sequence& late = run.Add(Ids(kPrompt, 2), 1);
    std::vector<double> gaps;
    while (late.tokens.size() == kPrompt) gaps.push_back(TimedStep(run, pace, costs) / usual);
    std::ranges::sort(gaps);
    EXPECT_LT(gaps.back(), 5) << costs.doubling_depth;
    EXPECT_GT(gaps[gaps.size() / 2], 2) << "the prompt should not crawl";
  }
}

TEST(Scheduler, APrefixIsSharedEvenInTheStepThatFillsIt) {
  Simulation run(Roomy());
  run.Add(Ids(10, 5), 2);
  const Sequence& same = run.Add(Ids(10, 5), 2);
  const Sequence& whole_pages = run.Add(Ids(8, 5), 2);
  EXPECT_EQ(run.Step().size(), 3);
  EXPECT_EQ(same.cached_tokens, 8);
  EXPECT_EQ(whole_pages.cached_tokens, 4) << "its last token has to give logits";
}

TEST(Scheduler, AnAnswerIsThePrefixOfTheNextTurn) {
  Simulation run(Roomy());
  const Sequence& first = run.Add(Ids(3, 5), 10);
  run.Finish();
  const Sequence& second = run.Add(first.tokens, 1);
  run.Finish();
  EXPECT_EQ(second.cached_tokens, 12);
}

TEST(Scheduler, ScoredTokensAreComputedAFewAtATimeAndNeverShared) {
  SchedulerLimits limits = Roomy();
  limits.picks = 5;
  Simulation run(limits);
  run.Add(Ids(20, 5), 1);
  run.Finish();
  Sequence scored(Ids(20, 5), 0, 100, 7);
  run.scheduler.Add(scored);
  const Slice slice = run.scheduler.Plan().front();
  EXPECT_EQ(slice.begin, 4);
  EXPECT_EQ(slice.first_pick, 6);
  EXPECT_EQ(slice.end, 11);
}

TEST(Drafter, GoesOnAsTheTextDidBeforeAndStopsAfterMisses) {
  Drafter drafter;
  Ids tokens{1, 2, 3, 4, 1, 2};
  Ids draft;
  drafter.Propose(tokens, 0.01, 6, draft);
  EXPECT_EQ(draft, Ids{});
  tokens.push_back(3);
  drafter.Propose(tokens, 0.01, 6, draft);
  EXPECT_EQ(draft, (Ids{4, 1, 2, 3, 4, 1}));
  drafter.Propose(tokens, 0.4, 6, draft);
  EXPECT_EQ(draft, Ids{4});

  for (Token other = 10; other < 15; ++other) tokens.insert(tokens.end(), {other, 1, 2, 3});
  drafter.Propose(tokens, 0.4, 6, draft);
  EXPECT_EQ(draft, Ids{});
}

TEST(DraftPrice, FollowsWhatDraftsAddToAStepAndThenSinksAgain) {
  DraftPrice price;
  price.Observe({1, true, 0, 0.010});
  for (int i = 0; i < 30; ++i) price.Observe({1, true, 4, 0.014});
  EXPECT_NEAR(price.value(), 0.1, 0.01);
  for (int i = 0; i < 30; ++i) price.Observe({1, true, 2, 0.034});
  EXPECT_GT(price.value(), 1);
  for (int i = 0; i < 500; ++i) price.Observe({1, true, 0, 0.010});
  EXPECT_LT(price.value(), 0.6);
}

}  // namespace
}  // namespace gs::text
