// The profiler as an embedding program uses it. tests/e2e/test_profiles.py covers the steps.
#include <gmock/gmock.h>

#include <thread>

#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/io/step_output.hpp"
#include "rank_record.hpp"
#include "support/model_builder.hpp"
#include "support/temp_dir.hpp"
#include "support/test_host.hpp"

namespace gs::profile {
namespace {

class Profiler : public ::testing::Test {
 protected:
  Profiler() { Check(profiler_->create(profiler_.self, path_.c_str(), {}, nullptr, &profile_)); }
  ~Profiler() override { profiler_->destroy(profile_); }

  std::vector<Json> SavedEvents(const char* category) const {
    Check(profiler_->save(profile_, {}));
    const Json trace = Json::parse(ReadFile(path_, 1 << 24));
    std::vector<Json> events;
    for (const Json& event : trace.at("traceEvents")) {
      if (event.value("cat", "") == category) events.push_back(event);
    }
    return events;
  }

  OwnedStatus Add(size_t rank, std::string_view part) const {
    return OwnedStatus(profiler_->add_part(profile_, rank, part.data(), part.size()));
  }

  // Its one run starts this long after its mark.
  static std::string PartOf(const std::string& clock, int64_t mark_ns, int64_t delay_ns) {
    const gs_span span{1, mark_ns + delay_ns, mark_ns + delay_ns + 500};
    return RankRecord{.clock_name = clock,
                      .mark_ns = mark_ns,
                      .run_kinds = {{"dynamic", ""}},
                      .events = {{.kind = Event::Kind::kRun, .span = span}}}
        .Pack();
  }

  testing::TestHost host_;
  testing::TempDir folder_;
  std::string path_ = folder_ / "trace.json";
  Feature<gs_profiler> profiler_ =
      host_.Acquire<gs_profiler>("profile.profiler", "1", GS_PROFILER_ID);
  gs_profile* profile_ = nullptr;
};

TEST_F(Profiler, GivesEachCallingThreadItsOwnTrack) {
  testing::ModelBuilder model;
  model.Output(model.Op("Softmax", {model.Input("x", {"rows", 8})}));
  GraphManager manager(host_);
  manager.AddGraph(0, model.Save(folder_ / "model.onnx"), {}, profiler_->observer(profile_));
  manager.BuildGraph(0);
  const auto run = [&] {
    float x[8] = {};
    float y[8];
    const gs_tensor input = MakeTensor(GS_FLOAT32, MakeShape({1, 8}), x);
    const auto allocate = [](void* out, size_t, gs_type, const gs_shape*, size_t) { return out; };
    for (int turn = 0; turn < 100; ++turn) manager.RunGraph(0, {&input, 1}, {y, allocate});
  };
  {
    const std::jthread other(run);
    run();
  }
  std::map<size_t, size_t> kernels_by_track;
  for (const Json& kernel : SavedEvents("kernel")) ++kernels_by_track[kernel.at("tid")];
  using ::testing::_;
  EXPECT_THAT(kernels_by_track,
              ::testing::ElementsAre(::testing::Pair(_, 100), ::testing::Pair(_, 100)));
  EXPECT_EQ(SavedEvents("run").size(), 200);
}

TEST_F(Profiler, AlignsOtherMachinesByTheirMarksAndThisOneByItsClock) {
  std::string own_part;
  Check(profiler_->export_part(profile_, SinkInto(own_part)));
  const RankRecord own = RankRecord::Unpack(own_part);
  ASSERT_FALSE(own.clock_name.empty());
  ASSERT_FALSE(Add(1, PartOf("far", 5, 1000)));
  ASSERT_FALSE(Add(2, PartOf("farther", int64_t{1} << 60, 3000)));
  ASSERT_FALSE(Add(3, PartOf(own.clock_name, own.mark_ns + 7000, 1000)));
  std::vector<double> starts;
  for (const Json& run : SavedEvents("run")) starts.push_back(run.at("ts"));
  EXPECT_THAT(starts, ::testing::ElementsAre(0, 2, 7));
}

TEST_F(Profiler, RefusesAPartThatIsNotWhole) {
  const std::string part = PartOf("far", 0, 0);
  for (size_t bytes = 0; bytes < part.size(); ++bytes) {
    const OwnedStatus status = Add(1, std::string_view(part).substr(0, bytes));
    ASSERT_TRUE(status) << bytes;
    EXPECT_THAT(status->message, ::testing::HasSubstr("the profile of rank 1"));
  }
  EXPECT_TRUE(Add(1, RankRecord{.events = {{.kind = Event::Kind::kKernel}}}.Pack()));
  EXPECT_TRUE(Add(0, part));
  EXPECT_THAT(SavedEvents("run"), ::testing::IsEmpty());
}

}  // namespace
}  // namespace gs::profile
