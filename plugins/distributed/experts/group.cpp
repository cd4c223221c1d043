#include "experts/group.hpp"

#include <fmt/core.h>
#include <xxhash.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>

#include "experts/kernel.hpp"
#include "gearshift/cpp/stopwatch.hpp"

namespace gs::distributed {
namespace {

Feature<gs_planner> PlannerFor(Host host, const GroupOptions& options) {
  if (options.placement.empty() && !options.rebalances()) return {};
  return WithContext(
      [&] { return host.Acquire<gs_planner>("hotspot.planner", "1", GS_PLANNER_ID); },
      "placement files and rebalancing need the hotspot plugin");
}

gs::Communicator OpenRanks(Host host, std::span<const gs_option> options) {
  return gs::Communicator(host, {options.data(), options.size()});
}

std::string DigestOfBytes(std::span<const std::byte> bytes) {
  return fmt::format("digest {:016x}", XXH3_64bits(bytes.data(), bytes.size()));
}

template <typename T>
std::vector<const T*> AddressesOf(const std::vector<T>& items) {
  std::vector<const T*> addresses;
  addresses.reserve(items.size());
  for (const T& item : items) addresses.push_back(&item);
  return addresses;
}

}  // namespace

ExpertGroup::ExpertGroup(Host host, gs_options options)
    : host_(host),
      options_(GroupOptions::From(options)),
      backend_(host.Acquire<gs_experts>("experts.cpu", "1", GS_EXPERTS_ID).table),
      planner_(PlannerFor(host, options_)),
      ranks_(OpenRanks(host, CommunicatorOptions(options))),
      statistics_(ranks_.rank_count(), own_) {}

ExpertGroup::~ExpertGroup() {
  if (breakdown_ || (stage_ == Stage::kInRequest && rank_count() > 1)) {
    ranks_.Abandon();  // The others are in a round, and would not answer a farewell.
  } else if (stage_ == Stage::kRefused) {
    // All ranks leave, perhaps by an exception, and may go on to another model.
    gs_status_free(Guard([&] { ranks_.Close(); }));
  }
}

void ExpertGroup::Attach(gs_model_source& source) {
  const std::lock_guard lock(mutex_);
  if (stage_ != Stage::kCreated) Fail(GS_FAILED_PRECONDITION, "an expert group takes one model");
  RequireStruct(&source);
  Require(source.path != nullptr && source.kernels == nullptr,
          "the model's source needs a path, and no kernels of its own");
  if (source.observer != nullptr) RequireStruct(source.observer);
  model_path_ = source.path;
  observer_ = source.observer;
  tracer_alone_ = {sizeof(gs_observer), [](const gs_observer*, const gs_routing*) {},
                   TracerOf(observer_)};
  source.observer = tracer_alone_.tracer != nullptr ? &tracer_alone_ : nullptr;
  source.kernels = &ExpertParallelKernels();
  source.kernel_context = this;
  if (rank_count() > 1 && GS_HAS(gs_model_source, &source, fingerprint)) {
    source.fingerprint = SinkInto(fingerprint_);
  }
  stage_ = Stage::kAttached;
}

void ExpertGroup::AddLayer(const Launch& launch) {
  const std::lock_guard lock(mutex_);
  const auto place = std::ranges::lower_bound(layers_, launch.index(), {}, &MoeLayer::node_index);
  const bool is_known = place != layers_.end() && place->node_index() == launch.index();
  if (stage_ != Stage::kAttached || is_known) {
    Fail(GS_FAILED_PRECONDITION, "an expert group takes one model, built before the group starts");
  }
  layers_.emplace(place, backend_, launch);
}

void ExpertGroup::Start(const gs_status* failure) {
  const std::lock_guard lock(mutex_);
  const Stage before = stage_;
  if (before > Stage::kAttached) Fail(GS_FAILED_PRECONDITION, "an expert group starts only once");
  stage_ = Stage::kRefused;

  // Whatever a rank does alone, all hear of its failure, so that none is left waiting.
  const auto on_each_rank = [&](const auto& work) {
    FailTogether(ranks_, OwnedStatus(Guard(work)).get());
  };
  FailTogether(ranks_, failure);
  on_each_rank([&] {
    if (before != Stage::kAttached) Fail(GS_FAILED_PRECONDITION, "the expert group has no model");
  });
  RequireAgreement(ranks_, "the model", StrCat("digest ", fingerprint_), model_path_);
  if (fingerprint_.empty() && rank_count() > 1 && rank() == 0) {
    host_.Log(GS_LOG_WARNING, model_path_, " was opened without its source's fingerprint, so the ",
              "ranks compare only their experts");
  }
  std::vector<LayerPlacement> placements;
  on_each_rank([&] { placements = FirstPlacements(); });
  RequireSameJob(placements);
  on_each_rank([&] {
    rounds_ = std::make_unique<ExpertRounds>(ranks_, layers_, TracerOf(observer_));
    for (size_t i = 0; i < layers_.size(); ++i) layers_[i].Place(std::move(placements[i]), rank());
  });

  if (options_.rebalances() && !layers_.empty()) {
    rebalancer_.emplace(planner_, options_, ranks_, layers_);
  }
  const bool is_observed = !GatherTexts(ranks_, observer_ != nullptr ? "yes" : "")[0].empty();
  if (is_observed || rebalancer_) routing_.emplace();
  if (layers_.empty() && rank() == 0) {
    host_.Log(GS_LOG_WARNING, model_path_, " has no MoE node, so each rank runs all of it");
  }
  ListExperts();
  stage_ = Stage::kAtMeeting;
}

std::vector<LayerPlacement> ExpertGroup::FirstPlacements() const {
  std::vector<size_t> expert_counts(layers_.size());
  std::ranges::transform(layers_, expert_counts.begin(), &MoeLayer::expert_count);
  if (!options_.placement.empty()) {
    return ReadLayerPlacements(planner_, options_.placement, expert_counts, rank_count());
  }
  std::vector<LayerPlacement> placements(layers_.size());
  std::ranges::transform(expert_counts, placements.begin(), [&](size_t experts) {
    return LayerPlacement::Contiguous(experts, rank_count());
  });
  return placements;
}

void ExpertGroup::RequireSameJob(std::span<const LayerPlacement> placements) {
  // Gears that differ by rank may settle shapes, and so prune nodes, differently.
  std::string nodes = StrCat(layers_.size(), " of them");
  for (const MoeLayer& layer : layers_) nodes += StrCat(", node ", layer.node_index());
  RequireAgreement(ranks_, "the MoE nodes", nodes);

  // For a caller that has opened the model without asking for its fingerprint.
  std::vector<uint64_t> weights;
  for (const MoeLayer& layer : layers_) {
    std::ranges::copy(layer.weight_digests(), std::back_inserter(weights));
  }
  RequireAgreement(ranks_, "the experts that were loaded",
                   DigestOfBytes(std::as_bytes(std::span(weights))), model_path_);

  std::vector<int32_t> slots;
  for (const LayerPlacement& layer : placements) {
    slots.insert(slots.end(), layer.slots().begin(), layer.slots().end());
  }
  RequireAgreement(ranks_, "the placement", DigestOfBytes(std::as_bytes(std::span(slots))),
                   options_.placement.empty() ? "contiguous experts" : options_.placement);
  RequireAgreement(ranks_, "rebalance_every", StrCat(options_.rebalance_every));
  RequireAgreement(ranks_, "auto_rebalance", options_.auto_rebalance ? "it on" : "it off");
  RequireAgreement(ranks_, "max_moves",
                   options_.max_moves ? StrCat(*options_.max_moves) : "the default");
}

template <typename Work>
void ExpertGroup::InStep(const Work& work) {
  const std::lock_guard lock(mutex_);
  if (stage_ < Stage::kAtMeeting) Fail(GS_FAILED_PRECONDITION, "the expert group has not started");
  if (!breakdown_) breakdown_.reset(Guard(work));
  if (breakdown_) Fail(breakdown_->code, breakdown_->message);
}

void ExpertGroup::RunLayer(const Launch& launch, std::span<gs_expert_choice> choices) {
  InStep([&] {
    const Stopwatch watch;
    stage_ = Stage::kInRequest;
    const auto layer = std::ranges::lower_bound(layers_, launch.index(), {}, &MoeLayer::node_index);
    const size_t number = layer - layers_.begin();
    const gs_tensor& x = launch.input(0);
    const size_t sequence_length = x.shape.sizes[x.shape.rank - 2];
    layer->Route(
        launch, choices.data(),
        routing_ ? routing_->Append(number, sequence_length, layer->expert_count()) : nullptr);
    rounds_->RunLayer(number, Data<const float>(x), choices, Data<float>(launch.output(0)));
    own_.moe_seconds += watch.seconds();
  });
}

bool ExpertGroup::Meet(uint32_t flags) {
  bool any_has_more = false;
  InStep([&] {
    rounds_->ServeUntilAllWait();
    stage_ = Stage::kAtMeeting;
    any_has_more = (ShareArrivals(flags) & GS_MEETING_HAS_MORE) != 0;
    ShareRouting();
    if (!rebalancer_) return;
    uint64_t requests = 0;
    for (const gs_rank_statistics& rank : statistics_) requests += rank.requests;
    rebalancer_->Meet(requests, own_.moe_seconds);
    const uint64_t listed = arrangement_.rebalances;
    rebalancer_->Describe(arrangement_);
    if (arrangement_.rebalances != listed) ListExperts();
  });
  return any_has_more;
}

void ExpertGroup::ListExperts() {
  size_t width = 0;
  for (const MoeLayer& layer : layers_) {
    width = std::max(width, layer.placement().view().slots_per_rank);
  }
  listed_experts_.assign(layers_.size() * rank_count() * width, -1);
  int32_t* row = listed_experts_.data();
  for (const MoeLayer& layer : layers_) {
    const gs_placement own = layer.placement().view();
    for (size_t place = 0; place < own.rank_count; ++place, row += width) {
      std::copy_n(own.experts + place * own.slots_per_rank, own.slots_per_rank, row);
    }
  }
  arrangement_.layer_count = layers_.size();
  arrangement_.place_count = rank_count();
  arrangement_.slots_per_place = width;
  arrangement_.experts = listed_experts_.data();
}

// Returns the union of the ranks' flags.
uint64_t ExpertGroup::ShareArrivals(uint32_t flags) {
  own_.requests += (flags & GS_MEETING_RAN_REQUEST) != 0 ? 1 : 0;
  own_.rows_served = rounds_->totals().rows_served;
  own_.expert_seconds = rounds_->totals().expert_seconds;
  const Arrival own{own_, flags};
  const auto parts = ranks_.AllGather(std::as_bytes(std::span(&own, 1)));
  uint64_t all_flags = 0;
  for (size_t rank = 0; rank < parts.size(); ++rank) {
    const Arrival& arrival = PartAs<Arrival>(parts[rank]).front();
    statistics_[rank] = arrival.statistics;
    all_flags |= arrival.flags;
  }
  return all_flags;
}

void ExpertGroup::ShareRouting() {
  if (!routing_) return;
  routing_->Share(ranks_, layers_, [&](size_t layer, const gs_routing& routing) {
    if (rank() != 0) return;
    if (observer_ != nullptr) observer_->routed(observer_, &routing);
    if (rebalancer_) rebalancer_->Count(layer, {routing.counts, routing.expert_count});
  });
}

std::vector<std::string> ExpertGroup::Gather(std::string_view text) {
  const std::lock_guard lock(mutex_);
  if (breakdown_) Fail(breakdown_->code, breakdown_->message);
  return GatherTexts(ranks_, text);
}

void ExpertGroup::EndJob(int exit_status, std::string_view message) const {
  host_.Log(GS_LOG_ERROR, "rank ", rank(), ": ", message);
  // mpirun ends the others when one rank leaves early, and exits with that rank's status.
  std::fflush(nullptr);
  std::_Exit(exit_status != 0 ? exit_status : EXIT_FAILURE);
}

void ExpertGroup::ReportStatistics(
    const std::function<void(const gs_expert_statistics&)>& receive) {
  const std::lock_guard lock(mutex_);
  if (stage_ < Stage::kAtMeeting) Fail(GS_FAILED_PRECONDITION, "the expert group has not started");
  std::vector<gs_rank_statistics> ranks = statistics_;
  for (size_t rank = 0; rank < ranks.size(); ++rank) {
    for (const MoeLayer& layer : layers_) {
      ranks[rank].experts_held += layer.placement().CountHeld(rank);
    }
  }
  std::vector<gs_rebalance> rebalances;
  if (rebalancer_) {
    for (const Rebalance& past : rebalancer_->history()) {
      rebalances.push_back({sizeof(gs_rebalance), past.after_requests, past.figures.before,
                            past.figures.after, past.figures.moves,
                            past.skipped.empty() ? nullptr : past.skipped.c_str()});
    }
  }
  const std::string transport(ranks_.transport());
  receive({.struct_size = sizeof(gs_expert_statistics),
           .transport = transport.c_str(),
           .layer_count = layers_.size(),
           .rounds = rounds_->totals().rounds,
           .ranks = AddressesOf(ranks).data(),
           .rank_count = ranks.size(),
           .rebalances = AddressesOf(rebalances).data(),
           .rebalance_count = rebalances.size()});
}

}  // namespace gs::distributed
