// The helpers and parsers that no command shows on their own. The readers are tested through the
// command, in tests/e2e/test_hotspot_dumps.py and test_hotspot_csv.py.
#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <unistd.h>

#include <algorithm>
#include <random>

#include "dumps/folder_search.hpp"
#include "dumps/json_file.hpp"
#include "dumps/placement_file.hpp"
#include "dumps/readers.hpp"
#include "dumps/text.hpp"
#include "recording_sink.hpp"
#include "support/temp_dir.hpp"

namespace gs::hotspot {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using testing::TempDir;
using ::testing::ThrowsMessage;

auto Refuses(const std::string& part) { return ThrowsMessage<Error>(HasSubstr(part)); }

TEST(LineReader, GivesTheSameLinesAtEveryChunkSize) {
  const TempDir folder;
  const std::u16string_view wide = u"\uFEFFa,\U0001F600\r\n\r\nb\rc\n\U0001F600d";
  const std::string little(reinterpret_cast<const char*>(wide.data()), 2 * wide.size());
  std::string big = little;
  for (size_t i = 0; i < big.size(); i += 2) std::swap(big[i], big[i + 1]);

  for (const std::string& bytes :
       {std::string("\uFEFFa,\U0001F600\r\n\r\nb\rc\n\U0001F600d"), little, big}) {
    const std::string path = folder.Write("text", bytes);
    for (size_t chunk = 4; chunk <= bytes.size(); ++chunk) {
      LineReader reader(path, chunk);
      std::vector<std::string> lines;
      while (const auto line = reader.Next()) {
        lines.push_back(StrCat(line->text, line->has_end ? "$" : ""));
      }
      EXPECT_THAT(lines, ElementsAre("a,\U0001F600$", "$", "b$", "c$", "\U0001F600d")) << chunk;
    }
  }
}

TEST(FindFiles, GoesEightLevelsDownAndEntersNoFolderTwice) {
  const TempDir folder;
  const std::string deep = folder.Write("1/2/3/4/5/6/7/8/found", "");
  folder.Write("1/2/3/4/5/6/7/8/9/too-deep", "");
  folder.Write(".hidden/file", "");
  const std::string top = folder.Write("top", "");
  ASSERT_EQ(symlink("..", (folder / "1/loop").c_str()), 0);
  ASSERT_EQ(symlink("nowhere", (folder / "broken").c_str()), 0);

  std::vector<std::string> skipped;
  EXPECT_THAT(FindFiles(folder.path(), [&](const std::string& why) { skipped.push_back(why); }),
              ElementsAre(deep, top));
  EXPECT_THAT(skipped, ElementsAre(HasSubstr("broken")));
}

TEST(JsonFile, NamesThePlaceOfAMistake) {
  const TempDir folder;
  const auto reading = [&](const std::string& text) {
    return [path = folder.Write("f.json", text)] {
      return JsonFile(path).root().Member("a").Items().at(1).Member("b").Count();
    };
  };
  EXPECT_EQ(reading("\uFEFF{\"a\": [0, {\"b\": 8.5e1}]}")(), 85);
  EXPECT_THAT(reading("{\n  \"a\": [1,, 2]}"), Refuses("f.json:2:11: malformed JSON"));
  EXPECT_THAT(reading(R"({"a": [0, {"b": "7"}]})"), Refuses("f.json: a[1].b: expected a count"));
  EXPECT_THAT(reading(R"({"a": [0, {"b": 9007199254740993}]})"), Refuses("at most 2^53"));
  EXPECT_THAT(reading(R"({"a": [0, {}]})"), Refuses("a[1]: the key \"b\" is missing"));
  EXPECT_THAT(reading(R"({"a": 1, "a": 2})"), Refuses("\"a\" appears twice"));
  EXPECT_THAT(reading(std::string(100'000, '[')), Refuses("nest at most 32"));
}

class PlacementFileTest : public ::testing::Test {
 protected:
  PlacementFile Read(std::string_view text) const {
    return ReadPlacementFile(folder_.Write("p", text));
  }

 private:
  TempDir folder_;
};

TEST_F(PlacementFileTest, DropsSglangsDenseRows) {
  const PlacementFile file =
      Read(R"({"physical_to_logical_map": [[0, 1, 2, 0], [2, 1, 0, 1], [0, 1, 2, 0]]})");
  const Placement numbered = FitPlacement(file, 2, {{0, 1}, 3}, 2);
  EXPECT_EQ(numbered, (Placement{2, 2, 2, {0, 1, 2, 0, 2, 1, 0, 1}, 0, {{0, 1}, 3}}));
  EXPECT_THAT(FitPlacement(file, 2, {}, 2).numbering.numbers, ElementsAre(1, 2));
  EXPECT_THAT(FitPlacement(file, 1, {}, 2).numbering.numbers, ElementsAre(1));

  EXPECT_THAT([&] { FitPlacement(file, 2, {{1, 2}, 4}, 2); }, Refuses("load's model has 4"));
  EXPECT_THAT([&] { FitPlacement(file, 4, {}, 2); }, Refuses("3 MoE layers, but the load has 4"));
  EXPECT_THAT([&] { FitPlacement(file, 3, {}, 3); }, Refuses("among 3 ranks"));
  EXPECT_THAT([&] { FitPlacement(file, 3, {}, 0); }, Refuses("--ranks"));
}

TEST_F(PlacementFileTest, ReadsTrtllmsYamlInLayerOrder) {
  const PlacementFile file = Read(
      "num_slots: 2\ninitial_global_assignments:\n  10: &row [1, 0]\n  9:\n  - 0\n  - 1\n"
      "  '11': *row\n");
  EXPECT_EQ(FitPlacement(file, 3, {}, 2),
            (Placement{3, 2, 1, {0, 1, 1, 0, 1, 0}, 0, {{9, 10, 11}, 0}}));
  EXPECT_THAT([&] { FitPlacement(file, 3, {{8, 9, 10}, 0}, 2); }, Refuses("lists layer 9"));
}

TEST_F(PlacementFileTest, RefusesWhatYamlCppWouldLetThrough) {
  const std::pair<std::string, std::string> cases[] = {
      {"  3: [0, 1]\n  3: [1, 0]", "p:4:3: the key \"3\" appears twice"},
      {"  3: &a [*a, 1]", "refers to a value that holds it"},
      {"  3: [0, 010]", "p:3:10: expected an expert id"},
      {"  3: [0, -1]", "\"-1\""},
      {"  3: [0, ~]", "expected an expert id"},
      {"  3: [0, 1, 2]", "layer 3 has 3 slots, but num_slots is 2"},
      {"  <<: {3: [0, 1]}", "merge keys"},
      {"  3: [0, 1]\n---\nnum_slots: 4", "one document"},
      {"  3: \"[0, 1]\n  4: [0, 1]", "must have a list"},
      {"  3: " + std::string(1000, '['), "nest at most"},
      {"", "must map layer numbers"}};
  for (const auto& [rows, message] : cases) {
    const std::string text = "num_slots: 2\ninitial_global_assignments:\n" + rows;
    EXPECT_THAT([&] { Read(text); }, Refuses(message));
  }
}

TEST_F(PlacementFileTest, TellsSharedRanksFromExpertZeroWhenRanksHaveOneSlot) {
  const PlacementFile file = Read(R"({"moe_layer_count": 1, "layer_list": [{"device_count": 3,
      "device_list": [{"device_expert": [0]}, {"device_expert": [0]}, {"device_expert": [1]}]}]})");
  EXPECT_EQ(FitPlacement(file, 1, {}, 0), (Placement{1, 2, 1, {0, 1}, 1}));
  EXPECT_EQ(FitPlacement(file, 1, {}, 3), (Placement{1, 3, 1, {0, 0, 1}, 0}));
}

// Whatever is done to a file, a reader either refuses it by name or gives sound counts.
template <typename Reader>
void ExpectToSurviveDamage(const std::string& name, const std::string& clean) {
  constexpr std::string_view kBytes = "0123456789,;.\t \r\n\"'#-e[]{}:x\xFF";
  const TempDir folder;
  folder.Write("model_gen_config.json", R"({"num_moe_layers": 2})");
  std::mt19937 random(7);
  size_t refusals = 0;
  for (int trial = 0; trial < 200; ++trial) {
    std::string text = clean;
    for (int edit = 0; edit <= trial % 4; ++edit) {
      text.replace(random() % text.size(), random() % 3, random() % 3,
                   kBytes[random() % kBytes.size()]);
    }
    const LoadSource source{folder.Write(name, text), false, text};
    const testing::RecordingSink sink;
    try {
      if (Reader::Recognize(source) != GS_NOT_RECOGNIZED) Reader::Read(source, sink.sink());
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), HasSubstr(name)) << text;
      ++refusals;
    }
    for (const testing::RecordedLoad& load : sink.recording().loads) {
      EXPECT_GE(std::ranges::min(load.Sum()), 0) << text;
    }
  }
  EXPECT_GT(refusals, 25);
}

TEST(Readers, SurviveDamage) {
  ExpectToSurviveDamage<MatrixCsvReader>("m.csv", "load\n,0,1,2\nL0,5,6.0,7\nL1,8,9,10\n");
  ExpectToSurviveDamage<MindieReader>("decode_0.csv", "5,6\r\n7,8\r\n15,16\r\n17,18\r\n");
  ExpectToSurviveDamage<SglangCsvReader>("s.csv",
                                         "layer_id,expert_id,count\n1,0,5\n1,3,6\n2,1,7\n");
  ExpectToSurviveDamage<SglangJsonReader>("s.json", R"({"logical_count": [[0, 0], [1.0, 2]]})");
  ExpectToSurviveDamage<PlacementReader>(
      "p.json", R"({"moe_layer_count": 1, "layer_list": [{"device_count": 2, "device_list":
          [{"device_expert": [0]}, {"device_expert": [1, 0]}]}]})");
  ExpectToSurviveDamage<PlacementReader>(
      "p.yaml", "num_slots: 2\ninitial_global_assignments:\n  3: [0, 1]\n");
}

}  // namespace
}  // namespace gs::hotspot
