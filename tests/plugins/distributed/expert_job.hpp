// A small MoE model on an expert group, beside the same model in this process alone.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "gearshift/cpp/hybrid.hpp"
#include "gearshift/expert_parallel.h"
#include "support/model_builder.hpp"
#include "support/tensor.hpp"

namespace gs::testing {

struct MoeSize {
  int64_t experts;
  int64_t k = 2;
  int64_t hidden = 16;
};

// A chain of MoE layers. The inputs are the tokens and then each layer's logits, so a test decides
// the routing.
ModelBuilder MoeChain(const std::vector<MoeSize>& layers, uint32_t seed = 1);

// Every token of the request chooses the hot experts, if there are any, before random others.
std::vector<Tensor> MoeRequest(const std::vector<MoeSize>& layers, int64_t tokens, uint32_t seed,
                               const Sizes& hot_experts = {});

// A placement file with the same experts on each rank in every layer.
std::string PlacementJson(size_t layers, const std::vector<Sizes>& ranks);

struct JobStatistics {
  struct Rebalance {
    gs_rebalance figures;
    std::string skipped;
  };

  std::vector<uint64_t> Each(uint64_t gs_rank_statistics::* figure) const;

  std::string transport;
  uint64_t rounds = 0;
  std::vector<gs_rank_statistics> ranks;
  std::vector<Rebalance> rebalances;
};

class ExpertJob {
 public:
  static constexpr int64_t kGearTokens = 4;

  // Builds the model with one gear and the fallback.
  ExpertJob(Host host, const std::string& model, const OptionList& options = {},
            const gs_observer* observer = nullptr);

  size_t rank() const { return feature_->rank(group_.get()); }
  size_t rank_count() const { return feature_->rank_count(group_.get()); }

  void Start(const gs_status* failure = nullptr) { Check(feature_->start(group_.get(), failure)); }
  gs_route Run(std::span<const gs_tensor> inputs, Outputs& outputs);
  // Whether the output has the bits that one process gives.
  bool RunsAsAlone(const std::vector<Tensor>& inputs);
  bool Meet(uint32_t flags = GS_MEETING_RAN_REQUEST);
  std::vector<std::string> Gather(const std::string& text);
  JobStatistics Statistics();
  GraphStatistics Routes() const { return manager_.Statistics(kOnRanks); }

 private:
  enum : gs_graph_id { kOnRanks, kAlone };

  Feature<gs_expert_parallel> feature_;
  std::shared_ptr<gs_expert_group> group_;
  GraphManager manager_;
};

}  // namespace gs::testing
