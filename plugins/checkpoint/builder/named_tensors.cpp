#include "builder/named_tensors.hpp"

#include <algorithm>
#include <set>
#include <utility>

#include "builder/from_gguf.hpp"

namespace gs::checkpoint {
namespace {

// transformers wraps a model in one for its task, and that perhaps in one that also sees.
std::string WithoutWrappers(std::string_view name) {
  for (const std::string_view wrapper : {"model.", "language_model.", "model."}) {
    if (name.starts_with(wrapper)) name.remove_prefix(wrapper.size());
  }
  return std::string(name);
}

}  // namespace

NamedTensors::NamedTensors(const Checkpoint& checkpoint) : checkpoint_(checkpoint) {
  for (const std::string& stored : checkpoint.UnusedTensors()) {
    // Older files keep rope's frequencies, which transformers too works out afresh.
    if (stored.ends_with("rotary_emb.inv_freq")) continue;
    Add(checkpoint.is_gguf() ? TensorNameFromGguf(checkpoint, stored) : WithoutWrappers(stored),
        {&checkpoint, stored});
  }
}

void NamedTensors::Add(const std::string& name, const Place& place) {
  const auto [taken, is_new] = places_.try_emplace(name, place);
  Require(is_new, "the tensors ", taken->second.stored_name, " and ", place.stored_name,
          " both stand for ", name);
}

void NamedTensors::Rename(const std::string& from, const std::string& to) {
  for (const auto& [old_name, place] : std::exchange(places_, {})) {
    std::string name = old_name;
    if (const size_t at = name.find(from); at != std::string::npos) {
      name.replace(at, from.size(), to);
    }
    Add(name, place);
  }
}

void NamedTensors::AddFolder(const std::string& folder) {
  const Checkpoint& inner = *folders_.emplace_back(checkpoint_.Within(folder));
  for (const std::string& stored : inner.UnusedTensors()) {
    Add(StrCat(folder, '/', stored), {&inner, stored});
  }
}

Weight NamedTensors::Get(const std::string& name, const Shape& shape) const {
  const auto found = places_.find(name);
  if (found == places_.end()) return checkpoint_.Get(name, shape);  // It is made up, or missed.
  const auto& [checkpoint, stored_name] = found->second;
  // GGUF may store a matrix of one row as a vector.
  const Shape row = {shape.back()};
  if (shape == Shape{1, row[0]} && *checkpoint->ShapeOf(stored_name) == row) {
    return Reshaped(checkpoint->Get(stored_name, row), shape);
  }
  return checkpoint->Get(stored_name, shape);
}

void NamedTensors::RequireAllUsed() const {
  const std::vector<std::string> listed = checkpoint_.UnusedTensors();
  const std::set<std::string> unused(listed.begin(), listed.end());
  for (const auto& entry : places_) {
    const auto covers = [&](const std::string& prefix) { return entry.first.starts_with(prefix); };
    const Place& place = entry.second;
    RequireSupport(place.checkpoint != &checkpoint_ || !unused.contains(place.stored_name) ||
                       std::ranges::any_of(ignored_, covers),
                   "the tensor ", place.stored_name, " has no use in this architecture");
  }
}

}  // namespace gs::checkpoint
