// Times dispatch and combine against a count exchange and two MPI_Alltoallv. Run it under mpirun.
#include <mpi.h>

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>

#include "comm/collectives.hpp"
#include "comm/pages.hpp"
#include "gearshift/cpp/collectives.hpp"

namespace gs::distributed {
namespace {

constexpr size_t kWidth = 2048;
constexpr size_t kTopK = 2;
constexpr size_t kExpertsPerRank = 4;
constexpr size_t kTimedPairs = 41;
constexpr size_t kTokensPerTiming = 1024;

// Page-aligned, since MPI's time varies with the alignment.
class Rows {
 public:
  explicit Rows(size_t count) : pages_(MapPages(count * kWidth * sizeof(float))) {}
  float* operator[](size_t row) const {
    return reinterpret_cast<float*>(pages_.get()) + row * kWidth;
  }

 private:
  Pages pages_;
};

struct Batch {
  Batch(size_t token_count, size_t rank, size_t rank_count) : tokens(token_count), rows(tokens) {
    std::mt19937 random(rank + 1);
    const auto any_float = [&] { return std::uniform_real_distribution(0.0F, 1.0F)(random); };
    std::generate_n(rows[0], tokens * kWidth, any_float);
    std::vector<uint32_t> all(rank_count * kExpertsPerRank);
    std::iota(all.begin(), all.end(), 0);
    for (size_t token = 0; token < tokens; ++token) {
      std::ranges::shuffle(all, random);
      for (const uint32_t expert : std::span(all).first(kTopK)) {
        experts.push_back(expert);
        ranks.push_back(static_cast<int32_t>(expert / kExpertsPerRank));
        weights.push_back(any_float());
      }
    }
  }

  size_t tokens;
  Rows rows;
  std::vector<uint32_t> experts;
  std::vector<int32_t> ranks;
  std::vector<float> weights;
};

void RunTrivialExpert(size_t expert, const float* row, float* result) {
  const auto factor = static_cast<float>(expert + 2);
  for (size_t i = 0; i < kWidth; ++i) result[i] = row[i] * factor;
}

void RoundOnWindows(Communicator& ranks, const Batch& batch, const Rows& out) {
  const auto messages = ranks.Dispatch({.token_count = batch.tokens,
                                        .width = kWidth,
                                        .choices_per_token = kTopK,
                                        .rows = batch.rows[0],
                                        .ranks = batch.ranks.data(),
                                        .keys = batch.experts.data()});
  for (const gs_message* message : messages) {
    for (size_t i = 0; i < message->choice_count; ++i) {
      const gs_choice choice = message->choices[i];
      RunTrivialExpert(choice.key, message->rows + choice.row * kWidth,
                       message->results + i * kWidth);
    }
  }
  ranks.Combine(batch.weights.data(), out[0]);
}

// The usual way: a row for each choice, sorted by expert, so that the counts say whose each row is.
class TwoSidedRound {
 public:
  TwoSidedRound(const Batch& batch, size_t rank, size_t rank_count)
      : batch_(batch),
        first_expert_(rank * kExpertsPerRank),
        home_(batch.experts.size(), rank_count),
        away_(batch.experts.size() * rank_count, rank_count),
        place_of_choice_(batch.experts.size()),
        next_place_(rank_count * kExpertsPerRank) {}

  void Run(const Rows& out) {
    Pack();
    MPI_Alltoall(home_.rows_of_expert.data(), kExpertsPerRank, MPI_INT, away_.rows_of_expert.data(),
                 kExpertsPerRank, MPI_INT, MPI_COMM_WORLD);
    home_.LayOut();
    away_.LayOut();
    Exchange(home_, away_);
    size_t row = 0;
    for (size_t group = 0; group < away_.rows_of_expert.size(); ++group) {
      for (int i = 0; i < away_.rows_of_expert[group]; ++i, ++row) {
        RunTrivialExpert(first_expert_ + group % kExpertsPerRank, away_.rows[row], away_.rows[row]);
      }
    }
    Exchange(away_, home_);
    Sum(out);
  }

 private:
  struct Side {
    Side(size_t row_count, size_t rank_count)
        : rows(row_count),
          rows_of_expert(rank_count * kExpertsPerRank),
          counts(rank_count),
          starts(rank_count) {}

    void LayOut() {
      for (size_t peer = 0; peer < counts.size(); ++peer) {
        const int* group = &rows_of_expert[peer * kExpertsPerRank];
        counts[peer] = std::reduce(group, group + kExpertsPerRank) * static_cast<int>(kWidth);
      }
      std::exclusive_scan(counts.begin(), counts.end(), starts.begin(), 0);
    }

    Rows rows;
    std::vector<int> rows_of_expert, counts, starts;
  };

  static void Exchange(const Side& from, const Side& to) {
    MPI_Alltoallv(from.rows[0], from.counts.data(), from.starts.data(), MPI_FLOAT, to.rows[0],
                  to.counts.data(), to.starts.data(), MPI_FLOAT, MPI_COMM_WORLD);
  }

  void Pack() {
    std::vector<int>& counts = home_.rows_of_expert;
    std::ranges::fill(counts, 0);
    for (const uint32_t expert : batch_.experts) ++counts[expert];
    std::exclusive_scan(counts.begin(), counts.end(), next_place_.begin(), 0);
    for (size_t choice = 0; choice < place_of_choice_.size(); ++choice) {
      place_of_choice_[choice] = next_place_[batch_.experts[choice]]++;
      std::copy_n(batch_.rows[choice / kTopK], kWidth, home_.rows[place_of_choice_[choice]]);
    }
  }

  void Sum(const Rows& out) const {
    for (size_t choice = 0; choice < place_of_choice_.size(); ++choice) {
      float* sum = out[choice / kTopK];
      if (choice % kTopK == 0) std::fill_n(sum, kWidth, 0.0F);
      const float* result = home_.rows[place_of_choice_[choice]];
      const float weight = batch_.weights[choice];
      for (size_t i = 0; i < kWidth; ++i) sum[i] += weight * result[i];
    }
  }

  const Batch& batch_;
  size_t first_expert_;
  Side home_;
  Side away_;
  std::vector<int> place_of_choice_;
  std::vector<int> next_place_;
};

// On the slowest rank.
template <typename Round>
double MicrosecondsPerRound(Communicator& ranks, size_t rounds, const Round& round) {
  round();  // The other side has had the caches.
  ranks.Barrier();
  const auto start = std::chrono::steady_clock::now();
  for (size_t i = 0; i < rounds; ++i) round();
  const std::chrono::duration<double, std::micro> time = std::chrono::steady_clock::now() - start;
  double each = time.count() / static_cast<double>(rounds);
  ranks.AllReduce({&each, 1}, GS_REDUCE_MAX);
  return each;
}

void CompareAt(Communicator& ranks, size_t tokens) {
  const Batch batch(tokens, ranks.rank(), ranks.rank_count());
  TwoSidedRound two_sided(batch, ranks.rank(), ranks.rank_count());
  const Rows our_out(tokens);
  const Rows their_out(tokens);
  const size_t rounds = kTokensPerTiming / tokens;
  std::vector<double> ours, theirs, ratios;
  for (size_t pair = 0; pair < kTimedPairs; ++pair) {
    ours.push_back(
        MicrosecondsPerRound(ranks, rounds, [&] { RoundOnWindows(ranks, batch, our_out); }));
    theirs.push_back(MicrosecondsPerRound(ranks, rounds, [&] { two_sided.Run(their_out); }));
    ratios.push_back(ours.back() / theirs.back());
  }
  if (!std::equal(our_out[0], our_out[tokens], their_out[0])) ranks.Abort("the outputs differ");

  if (ranks.rank() != 0) return;
  for (auto* samples : {&ours, &theirs, &ratios}) std::ranges::sort(*samples);
  std::printf(
      "%-6s %zu ranks %3zu tokens: %7.1f us against %7.1f us, ratio %.2f (quartiles %.2f, %.2f)\n",
      std::string(ranks.transport()).c_str(), ranks.rank_count(), tokens, ours[kTimedPairs / 2],
      theirs[kTimedPairs / 2], ratios[kTimedPairs / 2], ratios[kTimedPairs / 4],
      ratios[kTimedPairs * 3 / 4]);
}

}  // namespace
}  // namespace gs::distributed

int main() {
  const gs::OwnedStatus failure(gs::Guard([] {
    gs_host host{.struct_size = sizeof(host), .is_cancelled = [](const gs_host*) { return 0; }};
    gs::Communicator ranks({&gs::distributed::CollectivesTable(), &host}, {});
    gs::Require(ranks.rank_count() > 1, "run this under mpirun, on two ranks or more");
    for (const size_t tokens : {8, 128}) gs::distributed::CompareAt(ranks, tokens);
  }));
  if (failure) std::fprintf(stderr, "%s\n", failure->message);
  return failure ? 1 : 0;
}
