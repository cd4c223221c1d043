// text.bench: the speed of prompts and of decoding, on made-up tokens. As in llama-bench, the two
// are separate tests, and each starts at the given depth.
#include <algorithm>
#include <random>
#include <thread>

#include "gearshift/cpp/stopwatch.hpp"
#include "gearshift/steps/amounts.hpp"
#include "steps/runner.hpp"
#include "steps/steps.hpp"

namespace gs::text {
namespace {

// In these, decoding gets its gear, and a device records it.
constexpr size_t kUntimedSteps = 4;

// One rank's sequences. Only their depth comes from the cache: all that is timed is new.
class BenchSequences {
 public:
  BenchSequences(RankEngine& rank, size_t count, size_t depth)
      : rank_(rank),
        random_(rank.rank()),
        vocabulary_(rank.description().at("vocabulary")),
        depths_(count) {
    for (std::vector<int32_t>& ids : depths_) ids = Extended({}, depth);
    if (depth > 0) PromptRate(0);
  }

  double PromptRate(size_t tokens) {
    const auto answers = Start(tokens, 1);
    const Stopwatch watch;
    rank_.StepUntilDone();
    const double seconds = watch.seconds();
    size_t computed = 0;
    for (const auto& answer : answers) {
      answer->ThrowIfFailed();
      computed += answer->prompt_tokens - answer->cached_tokens;
    }
    return static_cast<double>(computed) / seconds;
  }

  double DecodingRate(size_t tokens) {
    if (depths_.empty()) return 0;
    const auto answers = Start(1, tokens + SpareTokens(depths_.size()));
    const auto step = [&] {
      const gs_text_step done = rank_.Step();
      for (const auto& answer : answers) answer->ThrowIfFailed();
      return done;
    };
    const auto is_full = [&](const gs_text_step& done) {
      return done.is_decoding != 0 && done.tokens == depths_.size();
    };
    for (size_t warm = 0; warm < kUntimedSteps;) {
      const gs_text_step done = step();
      warm += is_full(done) || done.has_more == 0 ? 1 : 0;
      while (Json::parse(rank_.engine().Gears()).at("building") != 0) {
        std::this_thread::sleep_for(std::chrono::milliseconds(1));
      }
    }
    const Stopwatch watch;
    for (size_t i = 0; i < tokens; ++i) {
      Require(is_full(step()), "the cache cannot hold all ", depths_.size(),
              " sequences at once; raise --kv-bytes");
    }
    const double seconds = watch.seconds();
    rank_.StepUntilDone();
    return static_cast<double>(tokens * depths_.size()) / seconds;
  }

  // The first sequences decode while the last still have up to a page of their depth to compute.
  static size_t SpareTokens(size_t count) { return 1 + kUntimedSteps + count / 16; }

 private:
  std::vector<int32_t> Extended(std::vector<int32_t> ids, size_t count) {
    for (size_t i = 0; i < count; ++i) ids.push_back(static_cast<int32_t>(random_() % vocabulary_));
    return ids;
  }

  std::vector<std::shared_ptr<const Completion>> Start(size_t prompt_tokens, size_t new_tokens) {
    std::vector<std::shared_ptr<const Completion>> answers;
    answers.reserve(depths_.size());
    for (const std::vector<int32_t>& depth : depths_) {
      // Greedy sequences would soon repeat one token, and so share their experts.
      answers.push_back(rank_.Submit({{"prompt", Extended(depth, prompt_tokens)},
                                      {"temperature", 100},
                                      {"top_k", 20},
                                      {"seed", random_() >> 1},
                                      {"max_tokens", new_tokens},
                                      {"ignore_eos", true}}));
    }
    return answers;
  }

  RankEngine& rank_;
  std::mt19937_64 random_;
  size_t vocabulary_;
  std::vector<std::vector<int32_t>> depths_;
};

Json MeasureRates(const StepCall& call, RankEngine& rank) {
  const size_t count = rank.ShareOf(call.Integer("sequences")).size();
  const size_t depth = call.Integer("depth");
  const size_t prompt_tokens = call.Integer("prompt_tokens");
  const size_t new_tokens = call.Integer("new_tokens");
  const size_t decoded = new_tokens > 0 ? new_tokens + BenchSequences::SpareTokens(count) : 0;
  const size_t longest = depth + std::max(prompt_tokens, decoded) + 1;
  if (const size_t context = rank.description().at("context"); longest > context) {
    Fail(GS_OUT_OF_RANGE, "the benchmark's sequences have up to ", longest,
         " tokens, but the context holds ", context);
  }

  BenchSequences sequences(rank, count, depth);
  Json rates = {{"prompt", Json::array()}, {"new", Json::array()}};
  const int64_t repetitions = call.Integer("repetitions");
  for (int64_t i = -call.Integer("warmup"); i < repetitions && prompt_tokens > 0; ++i) {
    const double rate = sequences.PromptRate(prompt_tokens);
    if (i >= 0) rates["prompt"].push_back(rate);
  }
  for (int64_t i = 0; i < repetitions && new_tokens > 0; ++i) {
    rates["new"].push_back(sequences.DecodingRate(new_tokens));
  }
  return rates;
}

std::vector<double> RatesOfAllRanks(const std::vector<Json>& by_rank, const char* test) {
  std::vector<double> sums(by_rank[0].at(test).size());
  for (const Json& rates : by_rank) {
    for (size_t i = 0; i < sums.size(); ++i) sums[i] += rates.at(test).at(i).get<double>();
  }
  return sums;
}

}  // namespace

void Bench(const StepCall& call) {
  Require(call.Integer("prompt_tokens") + call.Integer("new_tokens") > 0,
          "--prompt-tokens and --new-tokens are both 0");
  std::vector<Json> by_rank;
  const OptionList defaults = {{"tokenizer", "0"},
                               {"speculation", "0"},
                               {"chunk_tokens", "65536"},
                               {"max_sequences", StrCat(call.Integer("sequences"))},
                               {"prefix_bytes", call.Integer("depth") > 0 ? "1024TiB" : "1"}};
  const auto work = [&](RankEngine& rank) { by_rank = rank.GatherRanks(MeasureRates(call, rank)); };
  Runner runner(call);
  if (!runner.Run(defaults, work)) return;

  Table table({"test", ">tokens", ">tokens/s", ">least", ">most"});
  Json samples = Json::object();
  for (const char* test : {"prompt", "new"}) {
    std::vector<double> rates = RatesOfAllRanks(by_rank, test);
    samples[test] = rates;
    Json median;
    if (!rates.empty()) {
      std::ranges::sort(rates);
      median = (rates[rates.size() / 2] + rates[(rates.size() - 1) / 2]) / 2;
      table.AddRow({test, StrCat(call.Integer(StrCat(test, "_tokens").c_str())),
                    Decimals(median, 1), Decimals(rates.front(), 1), Decimals(rates.back(), 1)});
    }
    SetResult(call, {{StrCat(test, "_tokens_per_second"), median}});
  }
  SetResult(call, {{"samples", samples}});
  runner.Report(table.Text());
}

}  // namespace gs::text
