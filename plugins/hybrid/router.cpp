// Selection: check the inputs, then look their shapes up among the gears.
#include "router.hpp"

#include <algorithm>
#include <functional>

#include "gearshift/cpp/tensor.hpp"
#include "options/joined.hpp"
#include "options/tokens.hpp"

namespace gs::hybrid {
namespace {

static_assert(kMaxGears <= ShapeTable::kMaxRows);

ShapeTable MakeGearTable(const ShapePlan& plan, size_t input_count) {
  ShapeTable table(input_count, plan.gears.size());
  for (const std::vector<gs_shape>& gear : plan.gears) {
    std::vector<gs_tensor> inputs(input_count);
    for (size_t input = 0; input < input_count; ++input) inputs[input].shape = gear[input];
    table.FindOrAdd(inputs);
  }
  return table;
}

void CheckInput(const gs_tensor& input, const gs_port& port) {
  if (input.shape.rank > GS_MAX_RANK) [[unlikely]] {
    Fail(GS_INVALID_ARGUMENT, "input ", Quoted{port.name}, " has rank ", input.shape.rank,
         ", but the model takes ", port.shape);
  }
  if (input.type != port.type || !PortTakes(port, input.shape)) [[unlikely]] {
    Fail(GS_INVALID_ARGUMENT, "input ", Quoted{port.name}, " is ", TypeName(input.type), '[',
         Joined(input.shape, ","), "], but the model takes ", TypeName(port.type),
         PortHas(port, GS_PORT_ANY_RANK) ? "" : StrCat(port.shape));
  }
}

// Writes "x [1,16], m [1,16]".
std::string NameShapes(const gs_signature& signature, std::span<const gs_shape> shapes) {
  std::string text;
  for (size_t input = 0; input < shapes.size(); ++input) {
    text += StrCat(input > 0 ? ", " : "", signature.inputs[input]->name, ' ', shapes[input]);
  }
  return text;
}

}  // namespace

Router::Router(const gs_signature& signature, const ShapePlan& plan, size_t state_count)
    : signature_(signature),
      limits_(plan.limits),
      limit_option_(plan.limit_option),
      gears_(MakeGearTable(plan, signature.input_count)),
      info_{.struct_size = sizeof(info_),
            .signature = &signature,
            .gear_shapes = gears_.shapes().data(),
            .gear_count = gears_.size(),
            .has_dynamic = plan.has_dynamic,
            .state_count = state_count},
      gear_hits_(gears_.size()),
      misses_(signature.input_count, kListedMisses) {}

void Router::CheckInputs(std::span<const gs_tensor> inputs) const {
  if (inputs.size() != signature_.input_count) [[unlikely]] {
    Fail(GS_INVALID_ARGUMENT, "the model takes ", signature_.input_count, " inputs (",
         Joined(InputNames(signature_), ", "), ") but got ", inputs.size());
  }
  for (size_t index = 0; index < inputs.size(); ++index) {
    CheckInput(inputs[index], *signature_.inputs[index]);
  }
}

std::span<const gs_tensor> Router::WithoutDefaults(std::span<const gs_tensor> given) const {
  const size_t required = signature_.input_count;
  if (given.size() <= required) [[likely]] {
    return given;
  }
  const std::span defaults = DefaultsOf(signature_);
  if (given.size() != required + defaults.size()) return given;  // CheckInputs refuses them.
  for (size_t index = 0; index < defaults.size(); ++index) {
    if (given[required + index].type != 0) CheckInput(given[required + index], *defaults[index]);
  }
  return given.first(required);
}

bool Router::HasGear(std::span<const gs_tensor> inputs) const {
  CheckInputs(inputs);
  CheckLimits(inputs);
  return gears_.Find(inputs) != ShapeTable::kNoRow;
}

gs_route Router::Route(std::span<const gs_tensor> inputs, const AddedGear& gear) {
  CheckInputs(inputs);
  gear.hits.fetch_add(1, std::memory_order_relaxed);
  added_gear_runs_.fetch_add(1, std::memory_order_relaxed);
  return {GS_PATH_GEAR, gear.number};
}

gs_route Router::Route(std::span<const gs_tensor> inputs) {
  CheckInputs(inputs);
  if (const int32_t gear = gears_.Find(inputs); gear != ShapeTable::kNoRow) {
    gear_hits_[gear].fetch_add(1, std::memory_order_relaxed);
    return {GS_PATH_GEAR, gear};
  }
  CheckLimits(inputs);
  CountMiss(inputs);
  if (info_.has_dynamic == 0) RefuseMiss(inputs);
  return {GS_PATH_DYNAMIC, -1};
}

void Router::CheckLimits(std::span<const gs_tensor> inputs) const {
  for (size_t index = 0; index < limits_.size(); ++index) {
    const gs_shape& shape = inputs[index].shape;
    const std::optional<Extents>& limits = limits_[index];
    if (!limits || std::ranges::equal(*limits, shape, &Extent::Contains)) continue;
    Fail(GS_INVALID_ARGUMENT, "input ", Quoted{signature_.inputs[index]->name}, " is ", shape,
         ", but ", limit_option_, " allows [", Joined(*limits, ","), ']');
  }
}

void Router::CountMiss(std::span<const gs_tensor> inputs) {
  const std::lock_guard lock(miss_mutex_);
  const int32_t row = misses_.FindOrAdd(inputs);
  ++(row == ShapeTable::kNoRow ? unlisted_misses_ : miss_counts_[row]);
  if (info_.has_dynamic != 0) ++dynamic_runs_;
}

void Router::RefuseMiss(std::span<const gs_tensor> inputs) const {
  std::string gears;
  for (size_t gear = 0; gear < gears_.size(); ++gear) {
    gears += StrCat("; gear ", gear, " is ", NameShapes(signature_, gears_.row(gear)));
  }
  Fail(GS_INVALID_ARGUMENT, "no gear fits ", NameShapes(signature_, ShapesOf(inputs)),
       ", and the fallback is off", gears);
}

void Router::ReadCounts(GraphStatistics& statistics) const {
  statistics.gear_hits.assign(gear_hits_.begin(), gear_hits_.end());
  statistics.added_gear_runs = added_gear_runs_;

  std::unique_lock lock(miss_mutex_);
  const ShapeTable misses = misses_;
  const auto counts = miss_counts_;
  statistics.unlisted_misses = unlisted_misses_;
  statistics.dynamic_runs = dynamic_runs_;
  lock.unlock();

  for (size_t row = 0; row < misses.size(); ++row) {
    statistics.misses.push_back({{misses.row(row).begin(), misses.row(row).end()}, counts[row]});
  }
  std::ranges::sort(statistics.misses, std::greater(), &GraphStatistics::Miss::count);
}

}  // namespace gs::hybrid
