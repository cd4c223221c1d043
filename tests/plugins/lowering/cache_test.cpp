// The compile cache: what hits, what misses, and what damage costs.
#include <filesystem>
#include <fstream>
#include <nlohmann/json.hpp>
#include <random>
#include <set>

#include "gearshift/operator.h"
#include "interface.hpp"
#include "onnx_subset.pb.h"
#include "session.hpp"

namespace gs::lowering {
namespace {

using ::testing::IsEmpty;

class CacheTest : public LoweringTest {
 protected:
  static constexpr size_t kPackedBytes = sizeof(float) * 64 * 64;  // At least, for each layer.

  struct Loaded {
    ProgramHandle program;
    ExecutorHandle executor;
    gs_cache_outcome outcome() const { return kInterface.cache_outcome(program.get()); }
  };

  CacheTest() {
    std::filesystem::create_directory(cache_);
    TwoLayers(1).Save(path_);
  }

  // Packed weights, a copied one and a folded one.
  static testing::ModelBuilder TwoLayers(uint32_t seed) {
    testing::ModelBuilder model;
    std::string x = model.Input("x", {"batch", 64});
    for (const uint32_t layer : {seed, seed + 1000}) {
      x = model.Op("MatMul", {x, model.Constant(TestTensor::Random({64, 64}, layer, 0.2F))});
      x = model.Op("Mul", {x, model.Constant(TestTensor::Random({64}, 2))});
    }
    model.Output(model.Op("Sub", {x, model.Op("Neg", {model.Scalar(3.0F)})}));
    return model;
  }

  ModelHandle OpenCached(std::vector<gs_option> more = {}) {
    more.insert(more.begin(),
                {{"ge.graph_compiler_cache_dir", cache_.c_str()}, {"ge.graph_key", "test"}});
    return Open(path_, std::move(more));
  }

  static Loaded Build(const ModelHandle& model, const Gears& gears = {}) {
    const ProgramHandle program = Compile(model, gears);
    return {program, Load(program)};
  }

  static std::vector<float> ResultOf(const Loaded& loaded) {
    return Infer(loaded.executor, {TestTensor::Random({3, 64}, 7)})[0].values<float>();
  }

  // Whatever the outcome, the result must be that of a build without the cache.
  gs_cache_outcome OutcomeWith(std::vector<gs_option> options = {}, const Gears& gears = {}) {
    const Loaded loaded = Build(OpenCached(std::move(options)), gears);
    EXPECT_EQ(ResultOf(loaded), ResultOf(Build(Open(path_), gears)));
    return loaded.outcome();
  }

  std::set<std::string> Files(std::string_view prefix = "") const {
    std::set<std::string> paths;
    for (const auto& entry : std::filesystem::directory_iterator(cache_)) {
      if (entry.path().filename().string().starts_with(prefix)) paths.insert(entry.path());
    }
    return paths;
  }

  size_t TotalBytes() const {
    size_t total = 0;
    for (const std::string& path : Files()) total += std::filesystem::file_size(path);
    return total;
  }

  void ExpectOneMissWithAWarning(const std::string& path, const std::vector<gs_option>& options) {
    const size_t logged = watched_.log().size();
    EXPECT_EQ(OutcomeWith(options), GS_CACHE_MISS);
    EXPECT_THAT(watched_.log().substr(logged), Mentions("compiled anew", path));
    EXPECT_EQ(OutcomeWith(options), GS_CACHE_HIT);
  }

  const Gears gears_ = {{{3, 64}}, {{5, 64}}};
  const std::string cache_ = folder_ / "cache";
  const std::string path_ = folder_ / "layers.onnx";
};

TEST_F(CacheTest, ItIsOnOnlyWithAFolder) {
  EXPECT_EQ(Build(Open(path_, {{"ge.graph_key", "test"}})).outcome(), GS_CACHE_OFF);
  EXPECT_THAT(Files(), IsEmpty());
  EXPECT_THAT(ErrorOf(GS_INVALID_ARGUMENT, [&] { OpenCached({{"ge.graph_key", "../up"}}); }),
              Mentions("ge.graph_key", "'../up'"));
  EXPECT_EQ(OutcomeWith({{"ge.graph_key", ""}}), GS_CACHE_MISS);
}

TEST_F(CacheTest, AHitHasTheSamePlanAndCanMapItsPackedWeights) {
  for (const Gears& gears : {Gears{}, gears_}) {
    const nlohmann::json compiled = Description(Build(OpenCached(), gears).program);
    const Loaded hit = Build(OpenCached({{"map_weights", "1"}}), gears);
    EXPECT_EQ(hit.outcome(), GS_CACHE_HIT);
    EXPECT_EQ(Description(hit.program)["entries"], compiled["entries"]);
    EXPECT_GE(Description(hit.program)["weights"]["mapped_bytes"], 2 * kPackedBytes);
    EXPECT_LT(Statistics(hit.executor).weight_bytes, kPackedBytes);
  }
  EXPECT_THAT(watched_.log(), IsEmpty());
}

TEST_F(CacheTest, OtherGearsKeepTheDynamicEntryAndShareItsWeights) {
  OutcomeWith();
  OutcomeWith({}, gears_);
  const ModelHandle model = OpenCached({{"map_weights", "1"}});
  const Loaded dynamic = Build(model);
  const Loaded other = Build(model, {{{3, 64}}});
  EXPECT_EQ(dynamic.outcome(), GS_CACHE_HIT);
  EXPECT_EQ(other.outcome(), GS_CACHE_MISS);
  EXPECT_EQ(ResultOf(other), ResultOf(dynamic));
  EXPECT_LT(Statistics(other.executor).weight_bytes, kPackedBytes);
  EXPECT_EQ(OutcomeWith({}, {{{3, 64}}}), GS_CACHE_HIT);
  EXPECT_EQ(OutcomeWith({}, gears_), GS_CACHE_HIT);
}

// Each kind of write falls between the reading of the key and the packing of the weights.
TEST_F(CacheTest, AFileThatChangesDuringTheLoadGivesAnErrorAndNoEntry) {
  const auto save = [&](uint32_t seed) {
    testing::ModelBuilder model;
    model.Output(model.Op("MatMul", {model.Input("x", {"n", 64}),
                                     model.Constant(TestTensor::Random({64, 512}, seed))}));
    std::ofstream(path_, std::ios::binary) << model.Serialize();  // In place.
  };
  const std::vector<std::function<void()>> changes = {
      [&] { save(2); }, [&] { std::filesystem::resize_file(path_, 100); },
      [&] {
        const auto before = std::filesystem::last_write_time(path_);
        save(2);
        std::filesystem::last_write_time(path_, before);
      }};
  for (size_t kind = 0; kind < changes.size(); ++kind) {
    for (const char* maps : {"0", "1"}) {
      if (kind == 1 && maps[0] == '1') continue;  // A mapping does not survive that.
      save(1);
      const ModelHandle model = OpenCached({{"fixed_programs", "1"}, {"map_weights", maps}});
      changes[kind]();
      EXPECT_THAT(ErrorOf(GS_IO_ERROR, [&] { Build(model); }), Mentions(path_, "changed"));
      EXPECT_THAT(Files("test.dynamic"), IsEmpty());
      EXPECT_THAT(Files("weight"), IsEmpty());
    }
  }
  save(1);
  const ModelHandle model = OpenCached({{"fixed_programs", "1"}});
  const std::vector<float> expected = ResultOf(Build(Open(path_)));
  std::filesystem::rename(path_, folder_ / "old.onnx");
  save(2);
  const Loaded first = Build(model);
  EXPECT_EQ(ResultOf(first), expected);
  // A second build, as the graph manager makes one.
  std::filesystem::resize_file(folder_ / "old.onnx", 0);
  for (const std::string& path : Files()) std::filesystem::resize_file(path, 0);
  EXPECT_EQ(ResultOf(Build(model)), expected);
}

TEST_F(CacheTest, ExternalWeightSaysWhichFilesHoldTheWeights) {
  for (const auto& [mode, weight_files] : {std::pair("0", 0), {"1", 2}, {"2", 1}}) {
    for (const std::string& path : Files()) std::filesystem::remove(path);
    for (const gs_cache_outcome expected : {GS_CACHE_MISS, GS_CACHE_HIT}) {
      EXPECT_EQ(OutcomeWith({{"ge.externalWeight", mode}}), expected);
      EXPECT_EQ(OutcomeWith({{"ge.externalWeight", mode}}, gears_), expected);
    }
    EXPECT_EQ(Files("weight").size(), weight_files);

    const ModelHandle model = OpenCached({{"ge.externalWeight", mode}});
    const Loaded dynamic = Build(model);
    const size_t alone = kInterface.weight_size(model.get());
    const Loaded geared = Build(model, gears_);
    EXPECT_EQ(kInterface.weight_size(model.get()), alone) << "a second copy in mode " << mode;
  }
}

TEST_F(CacheTest, OnlyOptionsThatReachTheGraphAreInTheKey) {
  const std::string longest(128, 'k');
  OutcomeWith({{"streams", "2"}, {"cpu.instruction_set", ""}, {"prefer", "operators.cpu"}});
  EXPECT_EQ(
      OutcomeWith({{"prefer", "operators.cpu"}, {"cache_limit_bytes", "1GiB"}, {"streams", "2"}}),
      GS_CACHE_HIT);
  for (const gs_cache_outcome expected : {GS_CACHE_MISS, GS_CACHE_HIT}) {
    EXPECT_EQ(OutcomeWith({{"streams", "2"}}), expected);
    EXPECT_EQ(OutcomeWith(), expected);
    EXPECT_EQ(OutcomeWith({{"ge.graph_key", longest.c_str()}}), expected);
    EXPECT_EQ(OutcomeWith({{"ge.graph_key", longest.c_str()}}, gears_), expected);
  }
}

TEST_F(CacheTest, OneChangedWeightByteMissesWhereverItLies) {
  testing::ModelBuilder model = TwoLayers(1);
  onnx::Tensor& weight = *model.message().mutable_graph()->mutable_initializer(0);
  std::string elements = weight.raw_data();
  const auto change = [&](const std::string& path) {
    const auto time = std::filesystem::last_write_time(path);
    std::string bytes = testing::ReadFile(path);
    bytes.at(bytes.find(elements) + 2) ^= 0x10;
    testing::WriteFile(path, bytes);
    std::filesystem::last_write_time(path, time);
  };
  const auto expect_a_miss_after = [&](const std::function<void()>& work) {
    OutcomeWith();
    EXPECT_EQ(OutcomeWith(), GS_CACHE_HIT);
    work();
    EXPECT_EQ(OutcomeWith(), GS_CACHE_MISS);
  };
  expect_a_miss_after([&] { change(path_); });

  weight.clear_raw_data();
  weight.set_data_location(1);
  onnx::KeyValue& location = *weight.add_external_data();
  location.set_key("location");
  location.set_value("w.bin");
  model.Save(path_);
  const std::string external = folder_.Write("w.bin", elements);
  expect_a_miss_after([&] { change(external); });

  const gs_file_content supplied{"w.bin", elements.data(), elements.size()};
  source_.files = &supplied;
  source_.file_count = 1;
  expect_a_miss_after([&] { elements[6] ^= 0x10; });
}

TEST_F(CacheTest, AnyDamageToAnyFileIsAMissWithAWarningAndIsMended) {
  std::mt19937 random(1);
  for (const char* mode : {"0", "1"}) {
    for (const std::string& path : Files()) std::filesystem::remove(path);
    const std::vector<gs_option> options = {{"ge.externalWeight", mode}};
    OutcomeWith(options);
    const std::set<std::string> files = Files();
    for (const std::string& path : files) {
      const std::string whole = testing::ReadFile(path);
      const std::string foreign =
          testing::ReadFile(path == *files.begin() ? *files.rbegin() : *files.begin());
      std::vector<std::string> forms = {"", whole.substr(0, whole.size() - 1), whole + '\0',
                                        foreign, std::string(200, 'x')};
      // In each word of the header, and then anywhere.
      for (size_t word = 0; word < 12; ++word) {
        const size_t at = word < 8 ? 8 * word + random() % 8 : random() % whole.size();
        char& byte = forms.emplace_back(whole)[at];
        byte = static_cast<char>(byte ^ (1 << random() % 8));
      }
      for (const std::string& form : forms) {
        testing::WriteFile(path, form);
        ExpectOneMissWithAWarning(path, options);
      }
    }
  }
  const std::string weight = *Files("weight").begin();
  std::filesystem::remove(weight);
  ExpectOneMissWithAWarning(weight, {{"ge.externalWeight", "1"}});
}

TEST_F(CacheTest, AFailedWriteOnlyWarns) {
  EXPECT_EQ(OutcomeWith({{"cache_limit_bytes", "1000"}}), GS_CACHE_MISS);
  EXPECT_THAT(watched_.log(), Mentions("not stored", "cache_limit_bytes is 1000"));
  const ModelHandle model = OpenCached();
  std::filesystem::remove_all(cache_);
  EXPECT_EQ(Build(model).outcome(), GS_CACHE_MISS);
  EXPECT_THAT(watched_.log(), Mentions("cannot write"));
}

TEST_F(CacheTest, TheLeastRecentlyUsedGoFirstAndOtherFilesStay) {
  OutcomeWith();
  const size_t limit = TotalBytes() * 2 + 100;
  const std::string text = std::to_string(limit);
  const std::string notes = folder_.Write("cache/notes.gscache", std::string(limit, 'n'));
  std::filesystem::last_write_time(notes, {});
  const auto use = [&](uint32_t seed) {
    TwoLayers(seed).Save(path_);
    return OutcomeWith({{"cache_limit_bytes", text.c_str()}});
  };
  EXPECT_EQ(use(2), GS_CACHE_MISS);
  EXPECT_EQ(use(1), GS_CACHE_HIT);
  EXPECT_EQ(use(3), GS_CACHE_MISS);
  EXPECT_EQ(use(1), GS_CACHE_HIT);
  EXPECT_EQ(use(3), GS_CACHE_HIT);
  EXPECT_EQ(use(2), GS_CACHE_MISS);
  ASSERT_TRUE(std::filesystem::remove(notes));
  EXPECT_LE(TotalBytes(), limit);
}

TEST_F(CacheTest, ALoadedModelOutlivesItsFiles) {
  OutcomeWith();
  const Loaded hit = Build(OpenCached());
  std::filesystem::remove_all(cache_);
  EXPECT_EQ(ResultOf({hit.program, Load(hit.program)}), ResultOf(Build(Open(path_))));
}

TEST_F(CacheTest, AModelWithItsOwnKernelsIsNotCached) {
  const gs_operators kernels{.struct_size = sizeof(kernels)};
  source_.kernels = &kernels;
  EXPECT_EQ(OutcomeWith(), GS_CACHE_OFF);
  EXPECT_THAT(watched_.log(), Mentions("caching is off", "kernels of its own"));
  EXPECT_THAT(Files(), IsEmpty());
}

}  // namespace
}  // namespace gs::lowering
