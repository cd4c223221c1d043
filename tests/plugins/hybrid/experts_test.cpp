// A MoE kernel made of experts.cpu alone, against the cpu's own.
#include "gearshift/experts.h"

#include <fstream>
#include <random>

#include "fixture.hpp"
#include "gearshift/cpp/operator.hpp"
#include "support/heap_counter.hpp"

namespace gs::hybrid {
namespace {

struct Parts {
  const gs_experts& table;
  std::shared_ptr<gs_expert_layer> layer;
  std::vector<uint32_t> counts;
  std::mt19937 engine{1};
  bool holds_on_demand = true;
  uint64_t allocations_in_steps = 0;
};

// Runs the tasks in a random order and in two calls, and holds only what each call needs.
struct KernelOfParts {
  static Parts& PartsOf(const Launch& launch) { return *static_cast<Parts*>(launch.context()); }

  void Attach(const Launch& launch) const {
    Parts& parts = PartsOf(launch);
    gs_expert_layer* layer = nullptr;
    Check(parts.table.open_layer(launch.device(), launch.get(), &layer));
    parts.layer = {layer, parts.table.close_layer};
  }

  void DescribeWeight(const Launch& /*launch*/, size_t input, gs_weight_form& form) const {
    if (input >= GS_FIRST_EXPERT_WEIGHT) form.flags = GS_WEIGHT_ANY_ALIGNMENT;
  }

  void Run(const Launch& launch) const {
    Parts& parts = PartsOf(launch);
    const gs_expert_layer_info& info = *parts.table.info(parts.layer.get());
    const auto tokens = static_cast<size_t>(launch.input(1).shape.sizes[0]);
    std::vector<gs_expert_choice> choices(tokens * info.k);
    parts.counts.assign(info.expert_count, 77);
    Check(parts.table.route(parts.layer.get(), launch.get(), choices.data(), parts.counts.data()));

    std::vector<std::byte> room(choices.size() * info.row_bytes);
    std::vector<gs_expert_task> tasks;
    std::vector<const void*> results;
    for (size_t i = 0; i < choices.size(); ++i) {
      tasks.push_back({Data<std::byte>(launch.input(0)) + i / info.k * info.row_bytes,
                       &room[i * info.row_bytes], choices[i].expert});
      results.push_back(tasks.back().result);
    }
    std::ranges::shuffle(tasks, parts.engine);
    const size_t cut = parts.engine() % tasks.size();
    RunTasks(parts, std::span(tasks).first(cut));
    RunTasks(parts, std::span(tasks).subspan(cut));
    parts.table.mix(parts.layer.get(), choices.data(), results.data(), tokens,
                    Data<void>(launch.output(0)));
  }

  static void RunTasks(Parts& parts, std::span<const gs_expert_task> tasks) {
    gs_expert_layer* layer = parts.layer.get();
    if (parts.holds_on_demand) {
      for (size_t expert = 0; expert < parts.counts.size(); ++expert)
        parts.table.drop(layer, expert);
      for (const gs_expert_task& task : tasks) Check(parts.table.hold(layer, task.expert));
    }
    std::vector<std::byte> workspace(1 + parts.table.workspace_bytes(layer, tasks.size()));
    const testing::HeapCounter counter;
    Check(parts.table.run(layer, tasks.data(), tasks.size(), &workspace[1]));
    parts.allocations_in_steps += counter.allocations();
  }
};

void OfferKernelOfParts(OperatorSet& set) {
  set.AddKernel<KernelOfParts>("cpu", "com.microsoft", "MoE");
}

struct LayerSpec {
  int64_t experts = 6;
  int64_t k = 2;
  int64_t hidden = 40;
  int64_t inner = 24;
  std::string activation = "swiglu";
  bool biased = true;
  bool computed = false;  // Folding leaves the weights on the heap.
};

ModelBuilder LayerModel(const LayerSpec& spec) {
  ModelBuilder model;
  uint32_t seed = 0;
  const auto weight = [&](const Sizes& sizes) {
    const std::string stored = model.Constant(Tensor::Random(sizes, ++seed, 0.3F));
    return spec.computed ? model.Op("Neg", {stored}) : stored;
  };
  const auto bias = [&](int64_t size) { return spec.biased ? weight({spec.experts, size}) : ""; };
  const int64_t columns = spec.activation == "swiglu" ? 2 * spec.inner : spec.inner;
  model.Output(model.Node(
      {.op = "MoE",
       .inputs = {model.Input("x", {"n", spec.hidden}), model.Input("logits", {"n", spec.experts}),
                  weight({spec.experts, columns, spec.hidden}), bias(columns),
                  weight({spec.experts, spec.hidden, spec.inner}), bias(spec.hidden)},
       .attributes = {{"k", spec.k},
                      {"activation_type", spec.activation},
                      {"swiglu_fusion", 1},
                      {"normalize_routing_weights", int64_t{spec.biased}}},
       .domain = "com.microsoft"}));
  return model;
}

size_t ResidentBytesOf(const std::string& path) {
  std::ifstream mappings("/proc/self/smaps");
  std::string word;
  while (mappings >> word && !word.ends_with(path)) continue;
  while (mappings >> word && word != "Rss:") continue;
  size_t kibibytes = 0;
  Require(static_cast<bool>(mappings >> kibibytes), path, " is not mapped");
  return kibibytes * 1024;
}

class ExpertsTest : public HybridTest {
 protected:
  static constexpr gs_graph_id kWhole = 0;
  static constexpr gs_graph_id kOfParts = 1;

  void Add(gs_graph_id id, const std::string& path, const std::string& threads = "1",
           const std::string& maps = "0") {
    const ModelKernels own{&OperatorTable<OfferKernelOfParts>(), &parts_};
    manager_.AddGraph(id, path,
                      {{"gears", "n=7"},
                       {"ge.compileHybridMode", "1"},
                       {"threads", threads},
                       {"map_weights", maps}},
                      nullptr, id == kOfParts ? own : ModelKernels{});
    manager_.BuildGraph(id);
  }

  std::vector<uint8_t> ResultBytes(gs_graph_id id, const LayerSpec& spec, int64_t tokens) {
    const std::vector inputs{Tensor::Random({tokens, spec.hidden}, 8),
                             Tensor::Random({tokens, spec.experts}, 9)};
    Outputs outputs;
    manager_.RunGraph(id, Views(inputs), outputs.allocator());
    const auto* first = reinterpret_cast<const uint8_t*>(outputs[0].bytes().data());
    return {first, first + outputs[0].bytes().size()};
  }

  Parts parts_{*Host(host_).Acquire<gs_experts>("experts.cpu", "1", GS_EXPERTS_ID).table};
};

TEST_F(ExpertsTest, ThePartsGiveTheBitsOfTheWholeKernel) {
  std::mt19937 engine(5);
  const auto up_to = [&](int64_t most) { return 1 + static_cast<int64_t>(engine() % most); };
  const std::array activations{"swiglu", "relu", "gelu", "silu", "identity"};
  for (size_t trial = 0; trial < 30; ++trial) {
    LayerSpec spec{.experts = up_to(9),
                   .hidden = up_to(100),
                   .inner = up_to(70),
                   .activation = activations[trial % 5],
                   .biased = trial % 2 == 0,
                   .computed = trial % 7 < 2};
    spec.k = up_to(spec.experts);
    const std::string path = Save(LayerModel(spec));
    Add(kWhole, path);
    Add(kOfParts, path, StrCat(1 + trial % 3));
    for (const int64_t tokens : {int64_t{1}, int64_t{7}, up_to(700)}) {
      ASSERT_EQ(ResultBytes(kOfParts, spec, tokens), ResultBytes(kWhole, spec, tokens))
          << "trial " << trial << ", " << tokens << " tokens";
    }
    manager_.RemoveGraph(kWhole);
    manager_.RemoveGraph(kOfParts);
  }
  EXPECT_EQ(parts_.allocations_in_steps, 0);
}

TEST_F(ExpertsTest, CountsAreThoseOfTheLargestLogits) {
  const LayerSpec spec{.k = 1};
  Add(kOfParts, Save(LayerModel(spec)));
  ResultBytes(kOfParts, spec, 50);
  const std::vector<float> logits = Tensor::Random({50, spec.experts}, 9).values<float>();
  std::vector<uint32_t> expected(spec.experts);
  for (auto row = logits.begin(); row != logits.end(); row += spec.experts) {
    ++expected[std::max_element(row, row + spec.experts) - row];
  }
  EXPECT_EQ(parts_.counts, expected);
}

TEST_F(ExpertsTest, AnExpertThatIsNotHeldIsRefused) {
  const LayerSpec spec{.experts = 2};
  parts_.holds_on_demand = false;
  Add(kOfParts, Save(LayerModel(spec)));
  for (const size_t expert : {0, 1}) Check(parts_.table.hold(parts_.layer.get(), expert));
  ResultBytes(kOfParts, spec, 3);
  parts_.table.drop(parts_.layer.get(), 1);
  EXPECT_TRUE(Fails([&] { ResultBytes(kOfParts, spec, 3); }, GS_FAILED_PRECONDITION,
                    {"expert 1 is not held"}));
  EXPECT_TRUE(Fails([&] { Check(parts_.table.hold(parts_.layer.get(), 2)); }, GS_OUT_OF_RANGE,
                    {"no expert 2"}));
}

TEST_F(ExpertsTest, AMappedModelFileIsNotResidentAfterLoadingOrHolding) {
  const LayerSpec spec{.experts = 32, .k = 32, .hidden = 256, .inner = 256, .biased = false};
  constexpr size_t kFileBytes = sizeof(float) * 32 * 3 * 256 * 256;
  const std::string path = Save(LayerModel(spec));
  Add(kOfParts, path, "1", "1");
  // Where the page cache has huge pages, each header that was read can map one.
  EXPECT_LT(ResidentBytesOf(path), kFileBytes / 3);
  ResultBytes(kOfParts, spec, 1);
  EXPECT_LT(ResidentBytesOf(path), kFileBytes / 3);
}

}  // namespace
}  // namespace gs::hybrid
