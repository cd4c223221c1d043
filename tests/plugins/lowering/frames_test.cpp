// Building graphs: ordering, guards, exports, streams and named holders.
#include "lower/global_data.hpp"
#include "runtime/executor.hpp"
#include "session.hpp"

namespace gs::lowering {
namespace {

using Journal = std::vector<std::string>;

// Notes its run, and fails if its name ends in an exclamation mark.
struct Note {
  static constexpr const char* kName = "Note";
  template <typename... Inputs>
  Note(Journal* notes, const char* label, const Inputs&...) : journal(notes), name(label) {}
  void Run() {
    Require(!name.ends_with('!'), "it failed");
    journal->push_back(name);
  }
  Journal* journal;
  std::string name;
};

struct GuardedNote : Note {
  static constexpr const char* kReleaseName = "Release";
  using Note::Note;
  void Release() { journal->push_back("~" + name); }
};

class FramesTest : public LoweringTest {
 protected:
  FramesTest() { global_.BeginMain(); }

  template <typename Kernel = Note, typename... Inputs>
  Holder<Kernel> Emit(const char* name, const Inputs&... inputs) {
    return frames_.Emit<Kernel>(&journal_, name, inputs...);
  }

  void LoadRunAndUnload() {
    program_.init.Schedule();
    program_.mains[0]->Schedule();
    Executor(program_, devices_).Run(0, {}, {});
  }

  Journal journal_;
  const gs_option one_stream_{"streams", "1"};
  Devices devices_{watched_.host(), {&one_stream_, 1}};
  LoweredProgram program_;
  LoweringGlobalData global_{program_, devices_};
  Frames& frames_ = global_.frames();
};

TEST_F(FramesTest, EdgesOrderKernelsAndAGuardFollowsItsLastConsumer) {
  frames_.OnLastStage([&] { Emit("last"); });
  const auto late = Emit("late");
  const auto value = Emit<GuardedNote>("value");
  Emit("reader", value);
  const auto second = Emit("second reader", value);
  frames_.AddEdge(second, late);
  frames_.AddEdge(late, late);
  LoadRunAndUnload();
  EXPECT_EQ(journal_, (Journal{"value", "reader", "second reader", "~value", "late", "last"}));
}

TEST_F(FramesTest, ExportedValuesAreReleasedByDeInitInReverse) {
  const auto base = frames_.OnInit([&] { return Emit<GuardedNote>("base"); });
  const auto kept =
      frames_.OnInit([&] { return Emit<GuardedNote>("kept", base, Emit<GuardedNote>("scratch")); });
  Emit("main", kept);
  LoadRunAndUnload();
  EXPECT_EQ(journal_, (Journal{"base", "scratch", "kept", "~scratch", "main", "~kept", "~base"}));
}

TEST_F(FramesTest, AFailureReleasesExactlyWhatWasAcquired) {
  const auto done = Emit<GuardedNote>("done");
  const auto held = Emit<GuardedNote>("held", done);
  Emit<GuardedNote>("never", Emit<GuardedNote>("fails!", held));
  ErrorOf(GS_INVALID_ARGUMENT, [&] { LoadRunAndUnload(); });
  EXPECT_EQ(journal_, (Journal{"done", "held", "~done", "~held"}));
}

TEST_F(FramesTest, OnlyExportedValuesCrossGraphsAndTheFrameSurvivesTheError) {
  Holder<Note> hidden;
  frames_.OnInit([&] { return Emit("exported", hidden = Emit("hidden")); });
  ErrorOf(GS_INTERNAL, [&] { Emit("reads Init's own", hidden); });
  ErrorOf(GS_INTERNAL, [&] { Emit("reads null", Holder<Note>()); });
  const auto on_main = Emit("on Main");
  ErrorOf(GS_INTERNAL, [&] { frames_.OnInit([&] { return Emit("reads Main's", on_main); }); });
  EXPECT_FALSE(frames_.IsOnInit());
}

// Runs its body twice.
struct RunTwice {
  static constexpr const char* kName = "RunTwice";
  explicit RunTwice(std::unique_ptr<GraphInstance> inner) : body(std::move(inner)) {}
  void Run() const {
    body->Run();
    body->Run();
  }
  std::unique_ptr<GraphInstance> body;
};

TEST_F(FramesTest, AnOuterValuePassesEachLevelOnceAndIsFreedAfterTheOutermostBody) {
  const auto value = Emit<GuardedNote>("value");
  BodyGraph inner{};
  const BodyGraph outer = frames_.InBody([&] {
    inner = frames_.InBody([&] { Emit("reader", value, value); });
    frames_.Emit<RunTwice>(inner);
  });
  frames_.Emit<RunTwice>(outer);
  EXPECT_THAT(inner.graph->captures, ::testing::ElementsAre(value));
  EXPECT_THAT(outer.graph->captures, ::testing::ElementsAre(value));
  LoadRunAndUnload();
  EXPECT_EQ(journal_, (Journal{"value", "reader", "reader", "reader", "reader", "~value"}));
}

TEST_F(FramesTest, ABodysValueReachesNeitherItsParentNorItsSibling) {
  Holder<Note> inner;
  frames_.InBody([&] { inner = Emit("inner"); });
  ErrorOf(GS_INTERNAL, [&] { Emit("parent", inner); });
  ErrorOf(GS_INTERNAL, [&] { frames_.InBody([&] { Emit("sibling", inner); }); });
}

TEST_F(FramesTest, NotifiesAreChecked) {
  global_.SetRtNotifies({{}, {}});
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { global_.GetNotifyById(2); }),
              Mentions("notify 2", "has 2"));
}

TEST_F(FramesTest, StreamsAreSplitOnceAndCheckedByGraph) {
  ErrorOf(GS_INVALID_ARGUMENT, [&] { global_.GetStream(); });
  ErrorOf(GS_INVALID_ARGUMENT, [&] { global_.LoweringAndSplitRtStreams(0); });
  ErrorOf(GS_INVALID_ARGUMENT, [&] { global_.LoweringAndSplitRtStreams(65); });
  global_.LoweringAndSplitRtStreams(2);
  ErrorOf(GS_INVALID_ARGUMENT, [&] { global_.LoweringAndSplitRtStreams(2); });
  EXPECT_EQ(global_.GetStream(), global_.GetStreamById(0));
  EXPECT_NE(global_.GetStream(), global_.GetStreamById(1));
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { global_.GetStreamById(2); }), Mentions("has 2"));
  ErrorOf(GS_FAILED_PRECONDITION, [&] { LoadRunAndUnload(); });  // One stream is fed.
}

TEST_F(FramesTest, AnAllocatorIsMadeOnceForEachPlacement) {
  frames_.OnInit([&] {
    global_.LoweringAndSplitRtStreams(1);
    return global_.GetStream();
  });
  global_.LoweringAndSplitRtStreams(1);
  EXPECT_FALSE(global_.GetL1Allocator(Placement::kHost));
  const auto pool = global_.GetOrCreateL2Allocator(0, Placement::kHost);
  EXPECT_TRUE(global_.GetInitL2Allocator(Placement::kHost));
  const size_t kernel_count = program_.init.kernels.size();
  EXPECT_EQ(global_.GetOrCreateL2Allocator(5, Placement::kHost), pool);
  EXPECT_EQ(global_.GetOrCreateL1Allocator(Placement::kHost),
            global_.GetL1Allocator(Placement::kHost));
  EXPECT_EQ(program_.init.kernels.size(), kernel_count);
  EXPECT_FALSE(global_.GetL1Allocator(Placement::kCpu));
  EXPECT_NE(global_.GetOrCreateAllocator(Placement::kCpu), pool);
}

TEST_F(FramesTest, ANamedHolderIsBuiltOnceAndAFailedBuilderStoresNothing) {
  const auto build = [&] { return Emit("shared"); };
  const auto ask_for_itself = [&] { return global_.GetOrCreateUniqueValueHolder("name", build); };
  ErrorOf(GS_INVALID_ARGUMENT,
          [&] { global_.GetOrCreateUniqueValueHolder("name", ask_for_itself); });
  EXPECT_FALSE(global_.GetUniqueValueHolder("name"));
  EXPECT_EQ(global_.GetOrCreateUniqueValueHolder("name", build),
            global_.GetOrCreateUniqueValueHolder("name", build));
  LoadRunAndUnload();
  EXPECT_EQ(journal_, Journal{"shared"});
}

}  // namespace
}  // namespace gs::lowering
