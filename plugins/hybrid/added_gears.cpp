#include "added_gears.hpp"

#include <algorithm>

#include "gearshift/cpp/tensor.hpp"

namespace gs::hybrid {

std::shared_ptr<const AddedGear> AddedGears::Find(std::span<const gs_tensor> inputs) {
  if (!has_any_) return nullptr;
  const auto fits = [](const gs_shape& shape, const gs_tensor& input) {
    return shape == input.shape;
  };
  const std::lock_guard lock(mutex_);
  const auto found = std::ranges::find_if(
      gears_, [&](const auto& gear) { return std::ranges::equal(gear->shapes, inputs, fits); });
  if (found == gears_.end()) return nullptr;
  std::rotate(gears_.begin(), found, found + 1);
  return gears_.front();
}

void AddedGears::Add(std::vector<gs_shape> shapes, std::shared_ptr<ExecutorPool> pool) {
  const auto gear = std::make_shared<AddedGear>(std::move(shapes), std::move(pool));
  std::shared_ptr<const AddedGear> dropped;  // It goes after the lock.
  const std::lock_guard lock(mutex_);
  const auto is_twin = [&](const auto& other) { return other->shapes == gear->shapes; };
  if (std::ranges::any_of(gears_, is_twin)) return;
  if (gears_.size() == kMaxCount) {
    dropped = std::move(gears_.back());
    gears_.pop_back();
  }
  gear->number = next_number_++;
  gears_.insert(gears_.begin(), gear);
  has_any_ = true;
}

std::vector<std::shared_ptr<const AddedGear>> AddedGears::All() const {
  const std::lock_guard lock(mutex_);
  return gears_;
}

}  // namespace gs::hybrid
