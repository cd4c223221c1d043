// The collectives: jobs of rank_program under mpirun, and what one rank can show alone.
#include "comm/collectives.hpp"

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <thread>

#include "comm/signal_board.hpp"
#include "gearshift/cpp/collectives.hpp"
#include "support/temp_dir.hpp"
#include "support/test_host.hpp"

namespace gs::distributed {
namespace {

using ::testing::ContainsRegex;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

const std::string kOverTcp = "--mca btl self,tcp --mca osc pt2pt";

bool IsAlive(const std::string& pid) {
  std::string status;
  std::getline(std::ifstream("/proc/" + pid + "/stat"), status);
  return status.find("(rank_program) ") != status.npos && status.find(") Z") == status.npos;
}

// mpirun does not wait for the ranks that it kills, and on a busy machine they die after it.
bool Lingers(const std::string& pid) {
  for (int tries = 0; tries < 500 && IsAlive(pid); ++tries) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return IsAlive(pid);
}

class Job : public ::testing::Test {
 protected:
  // Both return what the ranks printed.
  std::string Succeeds(const std::string& launch, const std::string& arguments) const {
    return Run(launch, arguments, /*succeeds=*/true);
  }
  std::string Fails(const std::string& launch, const std::string& arguments) const {
    return Run(launch, arguments, /*succeeds=*/false);
  }

  static std::string Mpirun(int ranks, const std::string& flags = "") {
    return StrCat(MPIRUN " --allow-run-as-root --oversubscribe --bind-to none -np ", ranks, ' ',
                  flags);
  }

  gs::testing::TempDir home_;

 private:
  std::string Run(const std::string& launch, const std::string& arguments, bool succeeds) const {
    const gs::testing::TempDir shared_memory;
    const std::string command = StrCat(
        "OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_btl_tcp_if_include=lo "
        "PMIX_MCA_ptl_base_if_include=lo "
        "ASAN_OPTIONS=detect_leaks=0 ",  // Open MPI leaks.
        "HOME=", home_.path(), " TMPDIR=", home_.path(),
        " OMPI_MCA_btl_vader_backing_directory=", shared_memory.path(),
        " OMPI_MCA_osc_sm_backing_directory=", shared_memory.path(), " timeout -k 5 50 ", launch,
        " " RANK_PROGRAM " ", arguments, " </dev/null >", home_ / "log", " 2>&1");
    // NOLINTNEXTLINE(bugprone-command-processor): the line needs a shell.
    const int status = std::system(command.c_str());
    std::string log = gs::testing::ReadFile(home_ / "log");
    constexpr int kTimedOut = 124;
    EXPECT_EQ(status == 0, succeeds) << log;
    EXPECT_NE(WEXITSTATUS(status), kTimedOut) << log;
    EXPECT_TRUE(std::filesystem::is_empty(shared_memory.path())) << log;
    std::istringstream lines(log);
    for (std::string line; std::getline(lines, line);) {
      EXPECT_FALSE(line.starts_with("pid ") && Lingers(line.substr(4))) << line;
    }
    return log;
  }
};

// A small window makes rounds fill it, and gathers take several meetings.
const std::string kSmallRounds = "rounds window_bytes=65536 ";

TEST_F(Job, OneRankNeedsNoLauncher) {
  EXPECT_THAT(Succeeds("", kSmallRounds), HasSubstr("right on 1 ranks by shared"));
}

TEST_F(Job, RoundsOverSharedMemory) {
  EXPECT_THAT(Succeeds(Mpirun(4), kSmallRounds + "opcode=248"),
              HasSubstr("right on 4 ranks by shared"));
}

TEST_F(Job, RoundsOverTcp) {
  EXPECT_THAT(Succeeds(Mpirun(3, kOverTcp), kSmallRounds), HasSubstr("right on 3 ranks by rma"));
}

TEST_F(Job, RoundsWithSomePeersOnTheNode) {
  EXPECT_THAT(Succeeds(Mpirun(3, "--mca btl self,tcp"), kSmallRounds + "ranks_per_node=2"),
              ::testing::AllOf(HasSubstr("by mixed"), HasSubstr("by rma")));
}

TEST_F(Job, TheUsersMcaFileOutranksOurDefaults) {
  home_.Write(".openmpi/mca-params.conf", "osc = pt2pt\n");
  EXPECT_THAT(Fails(Mpirun(2), "rounds transport=shared"), HasSubstr("cannot all share memory"));
}

TEST_F(Job, RanksThatDisagreeAreRefused) {
  EXPECT_THAT(Fails(Mpirun(2), "disagree"),
              ContainsRegex("config_mismatch: rank 0 has .* opcode 271; rank 1 has .* opcode 248"));
}

TEST_F(Job, AStoppedRankIsNamed) {
  for (const std::string& flags : {std::string(), kOverTcp}) {
    EXPECT_THAT(Fails(Mpirun(3, flags), "stop deadline=1"),
                ContainsRegex("timeout: rank [02], layer 3 dispatch, lane 1, tile 2: expected 1, "
                              "saw 0 after 1 s; nothing from rank 1"));
  }
}

TEST_F(Job, StartAndExitAreUnderTheDeadline) {
  EXPECT_THAT(Fails(Mpirun(2), "stop_before_start deadline=0.3"),
              HasSubstr("timeout: rank 0, start-up"));
  EXPECT_THAT(Fails(Mpirun(2), "stop_before_exit deadline=1"), HasSubstr("timeout: rank 0, exit"));
}

TEST_F(Job, AWaitNoticesAnInterruption) {
  EXPECT_THAT(Fails(Mpirun(2), "interrupt"), HasSubstr("interrupted"));
  EXPECT_THAT(Fails(Mpirun(2, kOverTcp), "interrupt"), HasSubstr("interrupted"));
}

TEST_F(Job, AKilledRankEndsTheJob) { EXPECT_THAT(Fails(Mpirun(2), "kill"), HasSubstr("signal 9")); }

TEST_F(Job, AFailingRankEndsTheJob) {
  EXPECT_THAT(Fails(Mpirun(2), "throw"), HasSubstr("out of luck"));
  EXPECT_THAT(Fails(Mpirun(2, kOverTcp), "abort"), HasSubstr("rank 1: out of luck"));
}

TEST_F(Job, ARankInAnotherCollectiveIsNamed) {
  EXPECT_THAT(Fails(Mpirun(2), "stray"),
              HasSubstr("out_of_step: rank 0, layer 3 dispatch: rank 1 has called barrier"));
}

Communicator LoneRank(gs_option option = {"window_bytes", "4096"}) {
  static const testing::TestHost host;
  return {{&CollectivesTable(), const_cast<gs_host*>(host.table())}, {&option, 1}};
}

auto Says(const char* text) { return ThrowsMessage<Error>(HasSubstr(text)); }

TEST(Collectives, BadOptionsAreRefused) {
  EXPECT_THAT([] { LoneRank({"deadline", "nan"}); }, Says("expected a number, not \"nan\""));
  EXPECT_THAT([] { LoneRank({"window_bytes", "8M"}); }, Says("a whole number, not \"8M\""));
  EXPECT_THAT([] { LoneRank({"transport", "udp"}); }, Says("\"udp\" is not a choice"));
  EXPECT_THAT([] { LoneRank({"timeout", "1"}); }, Says("has no option \"timeout\""));
}

TEST(Collectives, BadCallsAreRefused) {
  const float row = 0;
  const int32_t rank = 1;
  const uint32_t key = 0;
  gs_dispatch one{.token_count = 1,
                  .width = 1,
                  .choices_per_token = 1,
                  .rows = &row,
                  .ranks = &rank,
                  .keys = &key};
  EXPECT_THAT([&] { LoneRank().Dispatch(one); }, Says("token 0 names rank 1; the job has 1"));
  one.width = 4096;
  EXPECT_THAT([&] { LoneRank().Dispatch(one); }, Says("window_overflow: a round holds 0 tokens"));

  Communicator ranks = LoneRank();
  EXPECT_THAT([&] { ranks.Combine(nullptr, nullptr); }, Says("combine was called out of turn"));
  EXPECT_THAT([&] { ranks.Barrier(); }, Says("after the communicator had failed"));
}

TEST(WindowAllocator, AllocatesInUnitsUntilTheWindowIsFull) {
  WindowAllocator window(WindowType::kStatus, 2048);
  window.Allocate(513);
  EXPECT_EQ(window.Allocate(1024, 8), 0x0500200000000400U);
  EXPECT_THAT([&] { window.Allocate(1); }, Says("window_overflow"));
}

class Waits : public ::testing::Test {
 protected:
  Waits() {
    board_.Attach(0, std::array<std::byte*, 2>{reinterpret_cast<std::byte*>(window_.data())});
  }
  int32_t& word(const SignalPlace& place) {
    return window_[board_.OffsetOf(place) / sizeof(int32_t)];
  }

  SignalBoard board_{2, kDefaultWaitOpcode};
  std::vector<int32_t> window_ = std::vector<int32_t>(board_.window_bytes() / sizeof(int32_t));
  WaitQueue queue_{kDefaultWaitOpcode};
};

TEST_F(Waits, EndInAnyOrderAndReset) {
  board_.Submit({0}, queue_);
  board_.Submit({1}, queue_);
  word({1}) = 1;
  EXPECT_FALSE(queue_.Poll());
  EXPECT_EQ(word({1}), 0);
  word({0}) = 1;
  EXPECT_TRUE(queue_.Poll());
}

TEST_F(Waits, AWordPastItsValueFailsAtOnce) {
  const SignalPlace place{1, Collective::kDispatch, 1};
  board_.Submit(place, queue_);
  word(place) = 2;
  EXPECT_THAT([&] { queue_.Poll(); }, Says("overshoot: lane 1, tile 7: expected 1, saw 2"));
}

TEST_F(Waits, AreCheckedOnSubmission) {
  WaitQueue older(248);
  EXPECT_THAT([&] { board_.Submit({}, older); }, Says("unknown_opcode"));
  for (int i = 0; i < 1023; ++i) board_.Submit({}, queue_);
  EXPECT_THAT([&] { board_.Submit({}, queue_); }, Says("too_many_tasks"));
}

}  // namespace
}  // namespace gs::distributed
