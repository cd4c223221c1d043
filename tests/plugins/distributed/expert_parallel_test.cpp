// Expert-parallel runs through the real plugins. Each of three ranks runs every test.
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <future>
#include <map>
#include <numeric>
#include <random>
#include <thread>

#include "expert_job.hpp"
#include "onnx_subset.pb.h"
#include "support/heap_counter.hpp"
#include "support/temp_dir.hpp"
#include "support/test_host.hpp"

namespace gs::testing {
namespace {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::StartsWith;
using ::testing::ThrowsMessage;

std::string Setting(const char* name, const char* fallback) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : fallback;
}

class ExpertParallel : public ::testing::Test {
 protected:
  void SetUp() override { ASSERT_EQ(Setting("OMPI_COMM_WORLD_SIZE", "1"), "3"); }

  // Each rank has a copy of its own, in another folder.
  std::string Save(const ModelBuilder& model) const { return model.Save(folder_ / "model.onnx"); }

  OptionList Placed(size_t layers, const std::vector<Sizes>& ranks) const {
    return {{"placement", folder_.Write("placement.json", PlacementJson(layers, ranks))}};
  }

  template <typename Matcher>
  void ExpectRefusal(const std::string& model, const OptionList& options, const Matcher& message) {
    ExpertJob job(host_, model, options);
    EXPECT_THAT([&] { job.Start(); }, ThrowsMessage<Error>(message));
    EXPECT_THAT([&] { job.Meet(); }, ThrowsMessage<Error>(HasSubstr("has not started")));
  }

  const uint32_t rank_ = std::stoul(Setting("OMPI_COMM_WORLD_RANK", "0"));
  const std::vector<MoeSize> six_experts_{{6}};
  TempDir folder_;
  TestHost host_;
};

TEST_F(ExpertParallel, ManyRoundsWithDelaysEmptyRanksAndRebalancingGiveTheSameBits) {
  const uint64_t rounds = std::stoull(Setting("GEARSHIFT_ROUNDS", "10000"));
  const std::vector<MoeSize> layers{{.experts = 9}, {.experts = 7, .k = 3, .hidden = 40}};
  // The window is small enough for a long request to take several rounds in each layer.
  ExpertJob job(host_, Save(MoeChain(layers)),
                {{"rebalance_every", "12"}, {"max_moves", "3"}, {"window_bytes", "131072"}});
  job.Start();

  std::mt19937 random(rank_);
  const auto dawdle = [&] {
    if (random() % 8 == 0) std::this_thread::sleep_for(std::chrono::microseconds(random() % 400));
  };
  uint64_t choices = 0;
  uint64_t wrong = 0;
  int64_t meetings = 0;
  for (; meetings % 20 != 0 || job.Statistics().rounds < rounds; ++meetings) {
    dawdle();
    const bool has_request = random() % 4 != 0;
    if (has_request) {
      const auto tokens = static_cast<int64_t>(random() % (random() % 16 == 0 ? 300 : 13));
      const int64_t hot = meetings / 20 * 5;
      wrong += job.RunsAsAlone(MoeRequest(layers, tokens, random(), {hot, hot + 1})) ? 0 : 1;
      choices += tokens * (layers[0].k + layers[1].k);
      dawdle();
    }
    job.Meet(has_request ? GS_MEETING_RAN_REQUEST : 0);
  }
  EXPECT_EQ(wrong, 0);
  EXPECT_GT(job.Routes().gear_hits[0], 0);
  EXPECT_GT(job.Routes().dynamic_runs, 0);

  const JobStatistics statistics = job.Statistics();
  EXPECT_EQ(statistics.transport, Setting("GEARSHIFT_TRANSPORT", "shared"));
  EXPECT_GT(statistics.rounds, meetings * (layers.size() + 1));
  uint64_t all_choices = 0;
  for (const std::string& text : job.Gather(StrCat(choices))) all_choices += std::stoull(text);
  const std::vector<uint64_t> served = statistics.Each(&gs_rank_statistics::rows_served);
  EXPECT_EQ(std::reduce(served.begin(), served.end()), all_choices);

  int64_t shifts = 0;
  for (const auto& [figures, skipped] : statistics.rebalances) {
    EXPECT_EQ(figures.moves > 0, skipped.empty()) << skipped;
    EXPECT_LE(figures.moves, 3 * layers.size());
    if (figures.moves == 0) continue;
    EXPECT_LT(figures.imbalance, figures.imbalance_before);
    ++shifts;
  }
  EXPECT_GT(shifts, meetings / 100);
}

TEST_F(ExpertParallel, RanksHoldConsecutiveExpertsWhateverTheirNumber) {
  const std::map<int64_t, std::vector<uint64_t>> held{
      {1, {1, 1, 1}}, {2, {1, 1, 1}}, {6, {2, 2, 2}}, {7, {2, 2, 3}}};
  for (const auto& [experts, counts] : held) {
    const std::vector<MoeSize> layers{{.experts = experts, .k = 1}};
    ExpertJob job(host_, Save(MoeChain(layers)));
    job.Start();
    EXPECT_TRUE(job.RunsAsAlone(MoeRequest(layers, 30, rank_, {experts - 1})));
    job.Meet();
    const std::vector<uint64_t> served = job.Statistics().Each(&gs_rank_statistics::rows_served);
    EXPECT_EQ(served[2], experts == 1 ? 30 : 90);
    EXPECT_EQ(job.Statistics().Each(&gs_rank_statistics::experts_held), counts);
    EXPECT_TRUE(job.RunsAsAlone(MoeRequest(layers, 30, rank_)));
    job.Meet();
  }
}

TEST_F(ExpertParallel, ReplicasShareTokensThatComeOneAtATime) {
  const std::vector<MoeSize> layers{{.experts = 4, .k = 1}};
  ExpertJob job(host_, Save(MoeChain(layers)), Placed(1, {{3, 0}, {1, 3}, {2, 3}}));
  job.Start();
  uint32_t left = rank_ == 1 ? 30 : 0;
  for (bool goes_on = true; goes_on;) {
    uint32_t flags = 0;
    if (left > 0) {
      EXPECT_TRUE(job.RunsAsAlone(MoeRequest(layers, 1, left, {3})));
      flags = GS_MEETING_RAN_REQUEST | (--left > 0 ? GS_MEETING_HAS_MORE : 0);
    }
    goes_on = job.Meet(flags);
  }
  EXPECT_THAT(job.Statistics().Each(&gs_rank_statistics::requests), ElementsAre(0, 30, 0));
  EXPECT_THAT(job.Statistics().Each(&gs_rank_statistics::rows_served), Each(10));
}

TEST_F(ExpertParallel, RebalancingSpreadsHotExpertsAndThenRests) {
  ExpertJob job(host_, Save(MoeChain(six_experts_)), {{"rebalance_every", "3"}});
  job.Start();
  for (uint32_t request = 0; request < 2; ++request) {
    EXPECT_TRUE(job.RunsAsAlone(MoeRequest(six_experts_, 50, rank_ + request, {0, 1})));
    job.Meet();
  }
  const JobStatistics statistics = job.Statistics();
  ASSERT_EQ(statistics.rebalances.size(), 2);
  const gs_rebalance& first = statistics.rebalances[0].figures;
  EXPECT_EQ(first.after_requests, 3);
  EXPECT_DOUBLE_EQ(first.imbalance_before, 3);
  EXPECT_DOUBLE_EQ(first.imbalance, 1.5);
  EXPECT_EQ(statistics.rebalances[1].skipped, "the gain is small");
  // Rank 0 served both experts at first, and one of them afterwards.
  EXPECT_EQ(statistics.ranks[0].rows_served, 300 + 150);
  EXPECT_THAT(statistics.Each(&gs_rank_statistics::experts_held), Each(2));
}

TEST_F(ExpertParallel, RebalancingSaysWhyItMovedNothing) {
  const auto reason = [&](const std::vector<MoeSize>& layers, int64_t tokens, const char* moves) {
    ExpertJob job(host_, Save(MoeChain(layers)), {{"rebalance_every", "1"}, {"max_moves", moves}});
    job.Start();
    if (rank_ == 0) job.RunsAsAlone(MoeRequest(layers, tokens, 1, {0, 1}));
    job.Meet(rank_ == 0 ? GS_MEETING_RAN_REQUEST : 0);
    return job.Statistics().rebalances.at(0).skipped;
  };
  EXPECT_THAT(reason(six_experts_, 0, "4"), StartsWith("no token"));
  EXPECT_THAT(reason(six_experts_, 1, "4"), StartsWith("too few tokens"));
  EXPECT_THAT(reason(six_experts_, 50, "0"), StartsWith("the gain is small"));
  EXPECT_THAT(reason({{7}}, 50, "0"), StartsWith("no plan: "));
}

TEST_F(ExpertParallel, TheFirstRanksObserverHearsEveryRank) {
  struct Listener : gs_observer {
    mutable std::map<size_t, std::vector<std::vector<uint32_t>>> counts_by_length;
  } listener{{sizeof(gs_observer), [](const gs_observer* self, const gs_routing* routing) {
                static_cast<const Listener*>(self)
                    ->counts_by_length[routing->sequence_length]
                    .emplace_back(routing->counts, routing->counts + routing->expert_count);
              }}};
  const std::vector<MoeSize> layers{{.experts = 3}, {.experts = 4}};
  ExpertJob job(host_, Save(MoeChain(layers)), {}, &listener);
  job.Start();
  EXPECT_TRUE(job.RunsAsAlone(MoeRequest(layers, 1 + 3 * int64_t{rank_}, 1, {rank_, rank_ + 1})));
  job.Meet();

  decltype(listener.counts_by_length) expected;
  if (rank_ == 0) {
    expected = {{1, {{1, 1, 0}, {1, 1, 0, 0}}},
                {4, {{0, 4, 4}, {0, 4, 4, 0}}},
                {7, {{7, 0, 7}, {0, 0, 7, 7}}}};
  }
  EXPECT_EQ(listener.counts_by_length, expected);
}

TEST_F(ExpertParallel, WarmRequestsAllocateNothing) {
  if (!HeapCounter::available()) GTEST_SKIP() << "a sanitizer has its own malloc";
  ExpertJob job(host_, Save(MoeChain(six_experts_)), {{"rebalance_every", "1000"}});
  job.Start();
  for (const int64_t tokens : {ExpertJob::kGearTokens, int64_t{50}}) {
    const std::vector<Tensor> inputs = MoeRequest(six_experts_, tokens, rank_);
    const std::vector<gs_tensor> views = Views(inputs);
    Outputs outputs;
    uint64_t allocations = 0;
    for (int run = 0; run < 3; ++run) {
      const HeapCounter counter;
      job.Run(views, outputs);
      allocations = counter.allocations();
      job.Meet();
    }
    EXPECT_EQ(allocations, 0) << tokens << " tokens";
  }
}

TEST_F(ExpertParallel, ConcurrentRunsTakeTurns) {
  const std::vector<MoeSize> layers{{.experts = 6}, {.experts = 5, .hidden = 8}};
  ExpertJob job(host_, Save(MoeChain(layers)));
  job.Start();
  const auto run_many = [&](uint32_t seed) {
    bool all_right = true;
    for (uint32_t i = 0; i < 20 * rank_; ++i) {
      all_right &= job.RunsAsAlone(MoeRequest(layers, 1 + i % 9, seed + i));
    }
    return all_right;
  };
  std::future<bool> other = std::async(std::launch::async, run_many, 100);
  EXPECT_TRUE(run_many(200));
  EXPECT_TRUE(other.get());
  job.Meet();
}

TEST_F(ExpertParallel, ARequestThatFailsOnOneRankHoldsUpNoOther) {
  ExpertJob job(host_, Save(MoeChain(six_experts_)));
  job.Start();
  if (rank_ == 1) {
    EXPECT_THROW(job.RunsAsAlone(MoeRequest({{5}}, 3, 1)), Error);
  } else {
    EXPECT_TRUE(job.RunsAsAlone(MoeRequest(six_experts_, 30, rank_)));
  }
  job.Meet();
  EXPECT_TRUE(job.RunsAsAlone(MoeRequest(six_experts_, 30, rank_)));
  job.Meet();
}

TEST_F(ExpertParallel, AModelWithoutExpertsRunsWholeOnEachRank) {
  ExpertJob job(host_, Save(MoeChain({})), {{"rebalance_every", "1"}});
  job.Start();
  EXPECT_TRUE(job.RunsAsAlone(MoeRequest({}, 3, rank_)));
  EXPECT_TRUE(job.Meet(rank_ == 2 ? GS_MEETING_HAS_MORE : 0));
  EXPECT_FALSE(job.Meet());
  EXPECT_EQ(host_.log().find("has no MoE node") != std::string::npos, rank_ == 0);
  EXPECT_THAT(job.Gather(std::string(rank_, 'x')), ElementsAre("", "x", "xx"));
}

TEST_F(ExpertParallel, RefusesRanksWhoseWeightsDiffer) {
  ExpectRefusal(Save(MoeChain(six_experts_, rank_ == 2 ? 7 : 1)), {},
                AllOf(HasSubstr("disagree on the model"), HasSubstr("but rank 2 has")));
}

TEST_F(ExpertParallel, RefusesRanksWhoseExternalDataDiffers) {
  ModelBuilder model = MoeChain(six_experts_);
  onnx::Tensor& dense = *model.message().mutable_graph()->mutable_initializer(0);
  std::string data = dense.raw_data();
  dense.clear_raw_data();
  dense.set_data_location(1);
  onnx::KeyValue& entry = *dense.add_external_data();
  entry.set_key("location");
  entry.set_value("dense.bin");
  folder_.Write("dense.bin", data);
  ExpertJob(host_, Save(model)).Start();

  if (rank_ == 1) ++data.front();
  folder_.Write("dense.bin", data);
  ExpectRefusal(Save(model), {}, AllOf(HasSubstr("the model"), HasSubstr("but rank 1 has")));
}

TEST_F(ExpertParallel, RefusesRanksWhosePlacementsOrOptionsDiffer) {
  const std::string model = Save(MoeChain(six_experts_));
  ExpectRefusal(model, rank_ == 1 ? Placed(1, {{0, 2}, {1, 3}, {4, 5}}) : OptionList{},
                AllOf(HasSubstr("on the placement: rank 0 has contiguous experts"),
                      HasSubstr("placement.json")));
  ExpectRefusal(model, {{"rebalance_every", rank_ == 2 ? "5" : "4"}},
                HasSubstr("on rebalance_every: rank 0 has 4, but rank 2 has 5"));
  ExpectRefusal(model, {{"rebalance_every", "4"}, {"max_moves", rank_ == 0 ? "" : "2"}},
                HasSubstr("on max_moves: rank 0 has the default, but rank 1 has 2"));
}

TEST_F(ExpertParallel, RefusesAPlacementThatDoesNotFit) {
  const std::vector<Sizes> fitting{{0, 1}, {2, 3}, {4, 5}};
  const std::string model = Save(MoeChain(six_experts_));
  const auto names = [](const char* cause) {
    return AllOf(HasSubstr("placement.json"), HasSubstr(cause));
  };
  ExpectRefusal(model, Placed(1, {{0, 1, 2}, {3, 4, 5}}), names("2 ranks"));
  ExpectRefusal(model, Placed(3, fitting), names("3 MoE layers"));
  ExpectRefusal(model, Placed(1, {{0, 1}, {2, 3}, {4, 6}}), names("0 to 6"));
  ExpectRefusal(model, Placed(1, {{0, 1}, {2, 2}, {4, 5}}), names("expert 3"));
  ExpectRefusal(Save(MoeChain({{6}, {5}})), Placed(2, fitting), names("of 5 and of 6 experts"));
  ExpectRefusal(Save(MoeChain({})), Placed(1, fitting), names("no MoE node"));
}

TEST_F(ExpertParallel, RefusesAWindowThatHoldsNoToken) {
  ExpectRefusal(Save(MoeChain({{.experts = 3, .hidden = 4096}})), {{"window_bytes", "65536"}},
                StartsWith("the window cannot hold one token"));
}

TEST_F(ExpertParallel, RefusesBadOptions) {
  const std::string model = Save(MoeChain(six_experts_));
  const auto create_with = [&](const OptionList& options) {
    return [&, options] { const ExpertJob job(host_, model, options); };
  };
  EXPECT_THAT(create_with({{"rebalance_every", "-1"}}),
              ThrowsMessage<Error>(HasSubstr("must be at least 0, not -1")));
  EXPECT_THAT(create_with({{"max_moves", "1"}}),
              ThrowsMessage<Error>(HasSubstr("needs rebalance_every")));
}

TEST_F(ExpertParallel, OneRanksFailureStopsAllAtTheStart) {
  ExpertJob job(host_, Save(MoeChain(six_experts_)));
  EXPECT_THAT([&] { job.RunsAsAlone(MoeRequest(six_experts_, 3, 1)); },
              ThrowsMessage<Error>(HasSubstr("has not started")));
  const OwnedStatus failure(rank_ == 1 ? gs_status_new(GS_NOT_FOUND, "no data") : nullptr);
  const OwnedStatus refusal(Guard([&] { job.Start(failure.get()); }));
  ASSERT_TRUE(refusal);
  EXPECT_EQ(refusal->code, GS_NOT_FOUND);
  EXPECT_STREQ(refusal->message, "rank 1: no data");
}

}  // namespace
}  // namespace gs::testing
