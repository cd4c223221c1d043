#include "expert_job.hpp"

#include <algorithm>

namespace gs::testing {

ModelBuilder MoeChain(const std::vector<MoeSize>& layers, uint32_t seed) {
  constexpr int64_t kInner = 24;
  ModelBuilder model;
  const auto weight = [&](const Sizes& sizes) {
    return model.Constant(Tensor::Random(sizes, ++seed, 0.5F));
  };
  int64_t width = MoeSize{}.hidden;
  std::string x = model.Input("x", {"tokens", width});
  for (size_t i = 0; i < layers.size(); ++i) {
    const auto [experts, k, hidden] = layers[i];
    x = model.Op("MatMul", {x, weight({std::exchange(width, hidden), hidden})});
    x = model.Node({.op = "MoE",
                    .inputs = {x, model.Input(StrCat("logits", i), {"tokens", experts}),
                               weight({experts, kInner, hidden}), weight({experts, kInner}),
                               weight({experts, hidden, kInner}), weight({experts, hidden})},
                    .attributes = {{"k", k}, {"activation_type", "gelu"}},
                    .domain = "com.microsoft"});
  }
  model.Output(model.Op("Neg", {x}));
  return model;
}

std::vector<Tensor> MoeRequest(const std::vector<MoeSize>& layers, int64_t tokens, uint32_t seed,
                               const Sizes& hot_experts) {
  std::vector<Tensor> inputs{Tensor::Random({tokens, MoeSize{}.hidden}, seed)};
  for (const MoeSize& layer : layers) {
    Tensor& logits = inputs.emplace_back(Tensor::Random({tokens, layer.experts}, ++seed));
    for (int64_t token = 0; token < tokens; ++token) {
      for (const int64_t hot : hot_experts) {
        logits.elements<float>()[token * layer.experts + hot % layer.experts] += 3;
      }
    }
  }
  return inputs;
}

std::string PlacementJson(size_t layers, const std::vector<Sizes>& ranks) {
  const auto list = [](size_t count, const auto& item) {
    std::string text;
    for (size_t i = 0; i < count; ++i) text += StrCat(i > 0 ? "," : "", item(i));
    return StrCat('[', text, ']');
  };
  const std::string devices = list(ranks.size(), [&](size_t rank) {
    return StrCat(R"({"device_id":)", rank, R"(,"device_expert":)",
                  list(ranks[rank].size(), [&](size_t slot) { return ranks[rank][slot]; }), '}');
  });
  const std::string layer_list = list(layers, [&](size_t layer) {
    return StrCat(R"({"layer_id":)", layer, R"(,"device_count":)", ranks.size(),
                  R"(,"device_list":)", devices, '}');
  });
  return StrCat(R"({"moe_layer_count":)", layers, R"(,"layer_list":)", layer_list, '}');
}

std::vector<uint64_t> JobStatistics::Each(uint64_t gs_rank_statistics::* figure) const {
  std::vector<uint64_t> figures(ranks.size());
  std::ranges::transform(ranks, figures.begin(), figure);
  return figures;
}

ExpertJob::ExpertJob(Host host, const std::string& model, const OptionList& options,
                     const gs_observer* observer)
    : feature_(host.Acquire<gs_expert_parallel>("distributed.expert_parallel", "1",
                                                GS_EXPERT_PARALLEL_ID)),
      manager_(host) {
  gs_expert_group* group = nullptr;
  Check(feature_->create(feature_.self, OptionView(options).get(), &group));
  group_ = {group, feature_->destroy};
  gs_model_source source{sizeof(source), model.c_str(), observer};
  Check(feature_->attach(group, &source));

  const OptionList graph{
      {"gears", StrCat("tokens=", kGearTokens)}, {"ge.compileHybridMode", "1"}, {"threads", "1"}};
  manager_.AddGraph(kOnRanks, source, graph);
  manager_.BuildGraph(kOnRanks);
  manager_.AddGraph(kAlone, model, graph);
  manager_.BuildGraph(kAlone);
}

gs_route ExpertJob::Run(std::span<const gs_tensor> inputs, Outputs& outputs) {
  return manager_.RunGraph(kOnRanks, inputs, outputs.allocator());
}

bool ExpertJob::RunsAsAlone(const std::vector<Tensor>& inputs) {
  Outputs on_ranks;
  Outputs alone;
  Run(Views(inputs), on_ranks);
  manager_.RunGraph(kAlone, Views(inputs), alone.allocator());
  return on_ranks[0].shape() == alone[0].shape() &&
         std::ranges::equal(on_ranks[0].bytes(), alone[0].bytes());
}

bool ExpertJob::Meet(uint32_t flags) {
  int32_t any_has_more = 0;
  Check(feature_->meet(group_.get(), flags, &any_has_more));
  return any_has_more != 0;
}

std::vector<std::string> ExpertJob::Gather(const std::string& text) {
  std::vector<std::string> texts(rank_count());
  const auto receive = [](void* context, size_t rank, const char* piece, size_t bytes) {
    static_cast<std::string*>(context)[rank].assign(piece, bytes);
  };
  Check(feature_->gather(group_.get(), text.data(), text.size(), receive, texts.data()));
  return texts;
}

JobStatistics ExpertJob::Statistics() {
  JobStatistics copy;
  const auto receive = [](void* context, const gs_expert_statistics* from) {
    auto& to = *static_cast<JobStatistics*>(context);
    to.transport = from->transport;
    to.rounds = from->rounds;
    for (const auto* rank : std::span(from->ranks, from->rank_count)) to.ranks.push_back(*rank);
    for (const auto* past : std::span(from->rebalances, from->rebalance_count)) {
      to.rebalances.push_back({*past, past->skipped != nullptr ? past->skipped : ""});
    }
  };
  Check(feature_->statistics(group_.get(), receive, &copy));
  return copy;
}

}  // namespace gs::testing
