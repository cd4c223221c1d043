#include "engine/cache_size.hpp"

#include <algorithm>
#include <bit>

#include "gearshift/cpp/abilities.hpp"
#include "gearshift/cpp/options.hpp"
#include "gearshift/cpp/usable_memory.hpp"

namespace gs::text {
namespace {

constexpr uint64_t kMostPages = uint64_t{1} << 30;

// For a backend that cannot tell.
constexpr uint64_t kAssumedFreeBytes = uint64_t{1} << 30;

}  // namespace

size_t CacheSizer::Pages(const gs_checkpoint_info& model) {
  if (const std::optional<uint64_t> bytes = settings_.kv_bytes) {
    Require(*bytes >= model.page_bytes, "kv_bytes is ", *bytes, ", but one page of ",
            model.page_tokens, " tokens takes ", model.page_bytes);
    return std::min(*bytes / model.page_bytes, kMostPages);
  }
  const uint64_t free = FreeBytes();
  // Weights that cannot fit are either refused later, or partly held elsewhere.
  const uint64_t left = model.bytes < free ? free - model.bytes : free / 4;
  const uint64_t share = left / 2 / (1 + settings_.neighbours);
  // A round number seldom changes between runs, so the compile cache knows the graph again.
  const uint64_t affordable = std::bit_floor(std::max<uint64_t>(share / model.page_bytes, 1));
  const uint64_t useful = ((model.context - 1) / model.page_tokens + 1) * settings_.max_sequences;
  return std::min({affordable, useful, kMostPages});
}

uint64_t CacheSizer::FreeBytes() {
  if (backend_ == "cpu") return UsableMemory();
  const std::string name = "backend." + backend_;
  const auto backend = host_.Acquire<gs_backend>(name, "1", GS_BACKEND_ID);
  const std::string offer = "abilities." + backend_;
  if (std::ranges::count(host_.FeatureNames(GS_ABILITIES_ID), offer) == 0) return kAssumedFreeBytes;
  const gs_abilities abilities =
      ReadStruct(host_.Acquire<gs_abilities>(offer, nullptr, GS_ABILITIES_ID).table);
  if (abilities.backend != backend.table || !HasFunctionsFor(abilities, Ability::kFreeMemory)) {
    return kAssumedFreeBytes;
  }

  OptionList options = CheckedOptions(host_, name + "@1");
  options.insert(options.end(), settings_.passed_on.begin(), settings_.passed_on.end());
  gs_device* device = nullptr;
  Check(backend->open(backend.self, OptionView(options).get(), &device));
  device_ = {device, backend->close};
  uint64_t bytes = 0;
  Check(abilities.free_bytes(device, &bytes));
  return bytes;
}

}  // namespace gs::text
