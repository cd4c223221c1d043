// What no shipped reader gives the sink, and what Input gives the planner.
#include "store/store.hpp"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <functional>

#include "store/import_sink.hpp"
#include "store/input.hpp"
#include "store/store_file.hpp"
#include "support/temp_dir.hpp"
#include "support/test_host.hpp"

namespace gs::hotspot {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;
using Values = std::vector<double>;

auto IsRefusedFor(const char* cause) { return ThrowsMessage<Error>(HasSubstr(cause)); }

class LoadStore : public ::testing::Test {
 protected:
  void Import(const std::function<void(const LoadSink&)>& read) {
    ChangeStore(host_, path_, [&](Store& store) {
      ImportSink sink(host_, store, "source", {});
      read(LoadSink(&sink));
      sink.Finish();
    });
  }

  // Window i holds 10^i times the column's number, counted from 1 through all layers.
  void Import(const LoadShape& shape, const std::optional<Placement>& placement = {}) {
    Import([&](const LoadSink& sink) {
      sink.BeginLoad(shape);
      for (const double scale : {1, 10, 100}) {
        Values window(shape.cells());
        for (size_t i = 0; i < window.size(); ++i) window[i] = scale * static_cast<double>(i + 1);
        sink.AddWindow(window);
      }
      if (placement) sink.SetPlacement("", *placement);
    });
  }

  Values ExpertLoad(WindowRange windows = {}) const {
    const Input input(host_, path_);
    return input.ExpertLoad(input.Select(), windows).values;
  }

  static LoadShape FourSlots(size_t layers, uint32_t flags = 0) {
    return {.kind = GS_COLUMNS_SLOTS,
            .flags = flags,
            .layers = layers,
            .columns = 4,
            .experts = 3,
            .ranks = 2};
  }

  testing::TestHost host_;
  testing::TempDir folder_;
  std::string path_ = folder_ / "load.db";
};

TEST_F(LoadStore, SumsARangeOfWindowsThroughTheContiguousPlacement) {
  Import(FourSlots(1));
  EXPECT_THAT(ExpertLoad(), ElementsAre(555, 222, 333));
  EXPECT_THAT(ExpertLoad({0, 2}), ElementsAre(55, 22, 33));
  EXPECT_THAT(ExpertLoad({2}), ElementsAre(500, 200, 300));
  EXPECT_THAT([&] { ExpertLoad({1, 4}); }, IsRefusedFor("no window 3"));
  EXPECT_THAT([&] { ExpertLoad({3}); }, IsRefusedFor("no window 3"));
  EXPECT_THAT([&] { ExpertLoad({1, 1}); }, IsRefusedFor("empty"));
}

TEST_F(LoadStore, LeavesTheSharedExpertOutOfRoutedLoad) {
  Import(FourSlots(1), Placement{1, 2, 2, {2, 3, 0, 1}});
  EXPECT_THAT(ExpertLoad({0, 1}), ElementsAre(3, 4, 1));
}

TEST_F(LoadStore, GivesADraftLayerWithoutAPlacementTheContiguousOne) {
  const Placement one_layer{1, 2, 2, {2, 1, 0, 1}};
  EXPECT_THAT([&] { Import(FourSlots(2), one_layer); }, IsRefusedFor("2 MoE layer(s)"));
  Import(FourSlots(2, GS_LOAD_HAS_DRAFT), one_layer);
  EXPECT_THAT(ExpertLoad({0, 1}), ElementsAre(3, 6, 1, 13, 6, 7));
  EXPECT_EQ(Input(host_, path_).Select().PlacementInForce(),
            (Placement{2, 2, 2, {2, 1, 0, 1, 0, 1, 2, 0}}));
}

TEST_F(LoadStore, GivesNoExpertLoadForPartialDumpsOrTimes) {
  Import(FourSlots(1, GS_LOAD_PARTIAL));
  EXPECT_THAT([&] { ExpertLoad(); }, IsRefusedFor("partial"));
  path_ = folder_ / "times.db";
  Import({.kind = GS_COLUMNS_RANK_TIME, .layers = 1, .columns = 2});
  EXPECT_THAT([&] { ExpertLoad(); }, IsRefusedFor("time for each rank"));
}

TEST_F(LoadStore, RefusesShapesThatCannotBe) {
  const std::pair<std::function<void(LoadShape&)>, const char*> cases[] = {
      {[](LoadShape& shape) { shape.stage = "warm-up"; }, "neither prefill nor decode"},
      {[](LoadShape& shape) { shape.kind = 9; }, "unknown kind"},
      {[](LoadShape& shape) { shape.flags = 64; }, "unknown flags"},
      {[](LoadShape& shape) { shape.ranks = 3; }, "do not divide"},
      {[](LoadShape& shape) { shape.experts = 5; }, "4 slots for 5 experts"},
      {[](LoadShape& shape) { shape.kind = GS_COLUMNS_EXPERTS; }, "4 columns for 3 experts"},
      {[](LoadShape& shape) { shape.numbering = {{3, 3}}; }, "do not ascend"},
      {[](LoadShape& shape) { shape.numbering = {{1, 4}, 4}; }, "must be below 4"}};
  for (const auto& [spoil, cause] : cases) {
    LoadShape shape = FourSlots(2);
    spoil(shape);
    EXPECT_THAT([&] { Import(shape); }, IsRefusedFor(cause));
  }
  EXPECT_THAT([&] { Import(FourSlots(1), Placement{1, 2, 2, {0, 1, 2, -1}}); },
              IsRefusedFor("expert -1 in MoE layer 0, rank 1"));
  EXPECT_FALSE(IsStore(path_));
}

TEST_F(LoadStore, RefusesAReaderThatBreaksTheProtocol) {
  const Values window = {1, 2, 3, 4};
  const auto nothing = [](const LoadSink&) {};
  const auto window_first = [&](const LoadSink& sink) { sink.AddWindow(window); };
  const auto stage_twice = [&](const LoadSink& sink) {
    sink.BeginLoad(FourSlots(1));
    sink.BeginLoad(FourSlots(1));
  };
  const auto failure_ignored = [&](const LoadSink& sink) {
    sink.BeginLoad(FourSlots(1));
    sink.AddWindow(window);
    gs_status_free(Guard([&] { sink.AddWindow(Values{1, 2, 3, -4}); }));
  };
  EXPECT_THAT([&] { Import(nothing); }, IsRefusedFor("neither load nor a placement"));
  EXPECT_THAT([&] { Import(window_first); }, IsRefusedFor("before its shape"));
  EXPECT_THAT([&] { Import(stage_twice); }, IsRefusedFor("two loads"));
  EXPECT_THAT([&] { Import(failure_ignored); }, IsRefusedFor("negative"));
}

TEST_F(LoadStore, JoinsAStoreThatAppearsWhileItsOwnIsBeingWritten) {
  int calls = 0;
  ChangeStore(host_, path_, [&](Store& store) {
    if (calls++ == 0) Import(FourSlots(1));
    store.ChangeSettings(kAllLabels, {.total_layers = 7});
  });
  const Dataset dataset = Input(host_, path_).Select();
  EXPECT_EQ(dataset.windows, 3);
  EXPECT_EQ(dataset.info.total_layers, 7);
}

}  // namespace
}  // namespace gs::hotspot
