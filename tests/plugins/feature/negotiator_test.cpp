// The negotiator's life cycle, through its C table. tests/e2e/test_features.py has its decisions.
#include <gmock/gmock.h>

#include <thread>

#include "gearshift/cpp/feature.hpp"
#include "support/test_host.hpp"

namespace gs {
namespace {

using ::testing::HasSubstr;

class Negotiation : public ::testing::Test {
 protected:
  Negotiation() {
    setenv("PROBE_RECORDS", "ATTR|1|1|all|all|a note", 1);
    unsetenv("PROBE_QUERY");
  }

  void Init() const { InitFeatures(host_, "probe"); }

  gs_feature_decision Ask(const char* feature, const char* backend = "probe") const {
    gs_feature_decision decision{.struct_size = sizeof(decision)};
    Check(negotiator_->is_support_feature(negotiator_.self, backend, feature, &decision));
    return decision;
  }

  testing::TestHost host_{{PROBE_FOLDER}};
  Feature<gs_negotiator> negotiator_ = FindNegotiator(host_);
};

TEST_F(Negotiation, AnswersBeforeInitAndForEachBackendApart) {
  EXPECT_EQ(Ask("ATTR").reason, GS_REASON_NOT_INITIALISED);
  EXPECT_EQ(Ask("Extra").reason, GS_REASON_NOT_INITIALISED);
  EXPECT_EQ(Ask("attr").reason, GS_REASON_UNKNOWN_FEATURE);
  EXPECT_EQ(Ask("ATTR").supported, 0);
  Init();
  EXPECT_EQ(Ask("ATTR").supported, 1);
  EXPECT_STREQ(Ask("ATTR").info, "a note");
  EXPECT_STREQ(Ask("ATTR", "cpu").reason_text, "not initialised");
}

TEST_F(Negotiation, ALaterInitLeavesNothingStale) {
  Init();
  setenv("PROBE_RECORDS", "MemoryAccess|1|1|all|all|-", 1);
  Init();
  EXPECT_EQ(Ask("ATTR").reason, GS_REASON_NOT_OFFERED);
  EXPECT_EQ(Ask("MemoryAccess").supported, 1);
  setenv("PROBE_QUERY", "failed", 1);
  Init();
  EXPECT_EQ(Ask("MemoryAccess").reason, GS_REASON_QUERY_FAILED);
}

TEST_F(Negotiation, AFlawIsLoggedOnceAndQuestionsNever) {
  setenv("PROBE_QUERY", "failed", 1);
  Init();
  const std::string log = host_.log();
  EXPECT_THAT(log, HasSubstr("the driver is away"));
  Init();
  EXPECT_EQ(Ask("ATTR").supported, 0);
  EXPECT_EQ(host_.log(), log);
}

TEST_F(Negotiation, NoQuestionSeesATableHalfMade) {
  Init();
  const std::jthread replacer([&] {
    for (int turn = 0; turn < 300; ++turn) Init();
  });
  for (int turn = 0; turn < 20'000; ++turn) ASSERT_EQ(Ask("ATTR").supported, 1);
}

TEST_F(Negotiation, RefusesWrongCalls) {
  const OwnedStatus absent(negotiator_->init(negotiator_.self, "absent"));
  ASSERT_TRUE(absent);
  EXPECT_EQ(absent->code, GS_NOT_FOUND);
  EXPECT_THROW(Ask(nullptr), Error);
  gs_feature_decision unsized{};
  EXPECT_THROW(Check(negotiator_->is_support_feature(negotiator_.self, "probe", "ATTR", &unsized)),
               Error);
}

}  // namespace
}  // namespace gs
