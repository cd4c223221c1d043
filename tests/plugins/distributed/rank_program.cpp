// One rank of a test of the collectives: rank_program SCENARIO [OPTION=VALUE]...
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <csignal>
#include <cstdio>
#include <map>
#include <random>
#include <thread>

#include "comm/collectives.hpp"
#include "gearshift/cpp/collectives.hpp"
#include "support/test_host.hpp"

namespace gs::distributed {
namespace {

constexpr int kRoundCount = 150;
constexpr size_t kFaultyRank = 1;

std::atomic<bool> interrupted = false;

template <typename... Parts>
void Expect(bool condition, const Parts&... what) {
  if (!condition) Fail(GS_FAILED, "wrong ", what...);
}

float ExpertOutput(float input, uint32_t key, size_t rank) {
  return input * static_cast<float>(key % 97) + static_cast<float>(rank);
}

// What one rank gives in one round. Any rank can make it again, and so knows what to expect.
struct Part {
  Part(const Communicator& ranks, int round, size_t rank) : random(rank + size_t{1000} * round) {
    dispatch = {.layer = static_cast<int64_t>(random() % 9) - 1,
                .tag = random(),
                .width = 1 + random() % 70,
                .choices_per_token = 1 + random() % 4};
    const size_t capacity = ranks.RoundCapacity(dispatch.width, dispatch.choices_per_token);
    const bool fills_window = random() % 10 == 0;  // With every choice on one rank.
    const bool is_empty = random() % 4 == 0;
    dispatch.token_count = fills_window ? capacity
                           : is_empty   ? 0
                                        : random() % std::min<size_t>(capacity, 20);
    rows = Floats(dispatch.token_count * dispatch.width);
    weights = Floats(dispatch.token_count * dispatch.choices_per_token);
    for (size_t i = 0; i < weights.size(); ++i) {
      const size_t count = ranks.rank_count();
      targets.push_back(fills_window ? static_cast<int32_t>(round % count)
                                     : static_cast<int32_t>(random() % (count + 1)) - 1);
      keys.push_back(static_cast<uint32_t>(random()));
    }
    dispatch.rows = rows.data();
    dispatch.ranks = targets.data();
    dispatch.keys = keys.data();
    terms = Floats(5);
    gift = Floats(random() % 3 == 0 ? 0 : random() % 1500);
  }

  std::vector<float> Floats(size_t count) {
    std::vector<float> values(count);
    for (float& value : values) value = std::uniform_real_distribution(-1.0F, 1.0F)(random);
    return values;
  }

  std::span<const float> RowOf(size_t choice) const {
    return std::span(rows).subspan(choice / dispatch.choices_per_token * dispatch.width,
                                   dispatch.width);
  }

  std::mt19937_64 random;
  gs_dispatch dispatch{};
  std::vector<float> rows, weights, terms, gift;
  std::vector<int32_t> targets;
  std::vector<uint32_t> keys;
};

void CheckAndServe(const gs_message& message, const Part& sent, size_t rank) {
  const size_t width = sent.dispatch.width;
  Expect(message.layer == sent.dispatch.layer && message.tag == sent.dispatch.tag &&
             message.width == width &&
             std::cmp_equal(message.choice_count, std::ranges::count(sent.targets, rank)),
         "header");
  std::map<const float*, uint32_t> row_of_token;
  size_t index = 0;
  for (size_t i = 0; i < sent.targets.size(); ++i) {
    if (std::cmp_not_equal(sent.targets[i], rank)) continue;
    const gs_choice choice = message.choices[index];
    const std::span row(message.rows + choice.row * width, width);
    Expect(choice.key == sent.keys[i] && std::ranges::equal(row, sent.RowOf(i)), "choice ", i);
    Expect(row_of_token.try_emplace(sent.RowOf(i).data(), choice.row).first->second == choice.row,
           "second copy of a row");
    std::ranges::transform(row, message.results + index++ * width,
                           [&](float input) { return ExpertOutput(input, choice.key, rank); });
  }
}

void CheckCombine(Communicator& ranks, const Part& own) {
  std::vector<float> sums(own.rows.size(), 7);
  std::vector<const float*> results(own.targets.size());
  ranks.Combine(own.weights.data(), sums.data(), results.data());

  std::vector<float> expected(sums.size());
  for (size_t i = 0; i < own.targets.size(); ++i) {
    Expect((results[i] == nullptr) == (own.targets[i] < 0), "presence of result ", i);
    if (results[i] == nullptr) continue;
    const std::span<const float> row = own.RowOf(i);
    for (size_t j = 0; j < row.size(); ++j) {
      const float result = ExpertOutput(row[j], own.keys[i], own.targets[i]);
      Expect(results[i][j] == result, "result ", i);
      expected[&row[j] - own.rows.data()] += own.weights[i] * result;
    }
  }
  Expect(sums == expected, "sums");
}

void CheckGather(Communicator& ranks, const std::vector<Part>& parts) {
  const auto gifts = ranks.AllGather(std::as_bytes(std::span(parts[ranks.rank()].gift)));
  for (size_t peer = 0; peer < parts.size(); ++peer) {
    const std::span got(static_cast<const float*>(gifts[peer].data),
                        gifts[peer].size / sizeof(float));
    Expect(std::ranges::equal(got, parts[peer].gift), "part of rank ", peer);
  }
}

void CheckReduce(Communicator& ranks, const std::vector<Part>& parts) {
  std::vector<float> sums = parts[ranks.rank()].terms;
  ranks.AllReduce(sums);
  for (size_t i = 0; i < sums.size(); ++i) {
    float expected = 0;
    for (const Part& part : parts) expected += part.terms[i];
    Expect(sums[i] == expected, "sum");
  }
  std::array least = {-static_cast<double>(ranks.rank())};
  std::array most = {static_cast<int64_t>(ranks.rank())};
  ranks.AllReduce(least, GS_REDUCE_MIN);
  ranks.AllReduce(most, GS_REDUCE_MAX);
  Expect(std::cmp_equal(most[0], parts.size() - 1) && least[0] == -static_cast<double>(most[0]),
         "extreme");
}

void RunRounds(Communicator& ranks) {
  std::mt19937 luck(ranks.rank());
  const auto dawdle = [&] {
    if (luck() % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds(luck() % 1000));
    if (luck() % 2 == 0) ranks.Progress();
  };
  for (int round = 0; round < kRoundCount; ++round) {
    std::vector<Part> parts;
    parts.reserve(ranks.rank_count());
    for (size_t rank = 0; rank < ranks.rank_count(); ++rank) parts.emplace_back(ranks, round, rank);
    dawdle();
    const auto messages = ranks.Dispatch(parts[ranks.rank()].dispatch);
    dawdle();
    for (size_t peer = 0; peer < parts.size(); ++peer) {
      CheckAndServe(*messages[peer], parts[peer], ranks.rank());
    }
    CheckCombine(ranks, parts[ranks.rank()]);
    dawdle();
    if (round % 3 == 0) ranks.Barrier();
    if (round % 5 < 2) CheckGather(ranks, parts);
    if (round % 7 == 0) CheckReduce(ranks, parts);
  }
  std::printf("%d rounds were right on %zu ranks by %s\n", kRoundCount, ranks.rank_count(),
              std::string(ranks.transport()).c_str());
}

void Misbehave(Communicator& ranks, std::string_view scenario) {
  if (scenario == "kill") std::raise(SIGKILL);
  if (scenario == "stop" || scenario == "interrupt") std::raise(SIGSTOP);
  if (scenario == "abort") ranks.Abort("out of luck");
  if (scenario == "throw") Fail(GS_FAILED, "out of luck");
  if (scenario == "stray") ranks.Barrier();
}

void RunScenario(const gs_host& host, std::string_view scenario, std::vector<gs_option> options) {
  const char* launched_as = std::getenv("PMIX_RANK");
  const bool is_faulty = launched_as != nullptr && launched_as == std::to_string(kFaultyRank);
  if (is_faulty && scenario == "disagree") options.push_back({"opcode", "248"});
  if (is_faulty && scenario == "stop_before_start") std::raise(SIGSTOP);

  const Feature<gs_collectives> feature{&CollectivesTable(), const_cast<gs_host*>(&host)};
  if (scenario == "rounds") {
    Communicator(feature, {}).Close();  // MPI outlives a communicator.
    Communicator ranks(feature, {options.data(), options.size()});
    RunRounds(ranks);
    return ranks.Close();
  }

  // MPI starts under the default deadline, so that a short one is not spent on that.
  if (scenario != "stop_before_start") Communicator(feature, {}).Close();
  Communicator ranks(feature, {options.data(), options.size()});
  if (is_faulty) Misbehave(ranks, scenario);
  if (scenario == "interrupt") {
    std::signal(SIGALRM, [](int) { interrupted = true; });
    ualarm(200'000, 0);
  }
  ranks.Dispatch({.layer = 3});
  ranks.Combine(nullptr, nullptr);
  ranks.Close();
  if (is_faulty && scenario == "stop_before_exit") std::raise(SIGSTOP);
}

}  // namespace
}  // namespace gs::distributed

int main(int argc, char** argv) {
  std::printf("pid %d\n", getpid());
  std::fflush(stdout);
  static const gs::testing::TestHost real;
  const gs_host host{.struct_size = sizeof(host),
                     .is_cancelled = [](const gs_host*) -> int32_t {
                       return gs::distributed::interrupted ? 1 : 0;
                     },
                     .check_options =
                         [](const gs_host*, const char* owner, gs_options options,
                            void (*visit)(void*, const gs_option*), void* context) {
                           return real.table()->check_options(real.table(), owner, options, visit,
                                                              context);
                         }};
  const gs::OwnedStatus failure(gs::Guard([&] {
    gs::Require(argc >= 2, "usage: rank_program SCENARIO [OPTION=VALUE]...");
    std::vector<gs_option> options;
    for (char* word : std::span(argv, argc).subspan(2)) {
      const char* name = strsep(&word, "=");
      options.push_back({name, word});
    }
    gs::distributed::RunScenario(host, argv[1], options);
  }));
  if (failure) std::fprintf(stderr, "%s\n", failure->message);
  return failure ? 1 : 0;
}
