#include "added_gears.hpp"

#include <algorithm>

#include "gearshift/cpp/tensor.hpp"

namespace gs::hybrid {

std::shared_ptr<const AddedGear> AddedGears::Find(std::span<const gs_tensor> inputs) {
  if (!has_any_) return nullptr;
  const ShapeKey key = KeyOf(inputs);
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(gears_, [&](const auto& gear) {
    return gear->key == key && std::ranges::equal(inputs, gear->shapes, {}, &gs_tensor::shape);
  });
  if (found == gears_.end()) return nullptr;
  std::rotate(gears_.begin(), found, found + 1);
  return gears_.front();
}

void AddedGears::Add(const std::shared_ptr<AddedGear>& gear) {
  std::shared_ptr<const AddedGear> dropped;  // It goes after the lock.
  const std::lock_guard lock(mutex_);
  const auto is_twin = [&](const auto& other) { return other->shapes == gear->shapes; };
  if (std::ranges::any_of(gears_, is_twin)) return;
  gear->number = next_number_++;
  gears_.insert(gears_.begin(), gear);
  has_any_ = true;

  size_t from_callers = 0;
  const auto surplus = std::ranges::find_if(
      gears_, [&](const auto& each) { return !each->is_automatic && ++from_callers > kMaxCount; });
  if (surplus == gears_.end()) return;
  dropped = std::move(*surplus);
  gears_.erase(surplus);
}

void AddedGears::DropAutomatic(ShapeKey key) {
  std::shared_ptr<const AddedGear> dropped;
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      gears_, [&](const auto& gear) { return gear->is_automatic && gear->key == key; });
  if (found == gears_.end()) return;
  dropped = std::move(*found);
  gears_.erase(found);
}

std::vector<std::shared_ptr<const AddedGear>> AddedGears::All() const {
  const std::lock_guard lock(mutex_);
  return gears_;
}

}  // namespace gs::hybrid
