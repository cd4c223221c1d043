// A model on which gears are tried one at a time.
#include "tuning/test_bench.hpp"

#include <malloc.h>

#include "gearshift/cpp/stopwatch.hpp"
#include "tensors/outputs.hpp"

namespace gs::model {
namespace {

// A plan is thousands of small objects, which nobody but the allocator counts.
uint64_t HeapBytesInUse() {
  const struct mallinfo2 heap = mallinfo2();
  return heap.uordblks + heap.hblkhd;
}

uint64_t Growth(uint64_t before, uint64_t after) { return std::max(before, after) - before; }

}  // namespace

TestBench::Path::Path(TestBench& bench, const gs_compile_request& request) : bench_(bench) {
  const gs_lowering& lowering = *bench.lowering_.table;
  const uint64_t weights_before = lowering.weight_size(bench.model_.get());
  const uint64_t heap_before = HeapBytesInUse();
  gs_program* program = nullptr;
  Check(lowering.compile(bench.model_.get(), &request, &program));
  program_ = {program, lowering.destroy_program};
  own_bytes_ = Growth(heap_before, HeapBytesInUse());

  gs_executor* executor = nullptr;
  Check(lowering.load(program, &executor));
  executor_ = {executor, lowering.unload};
  own_bytes_ += Growth(weights_before, lowering.weight_size(bench.model_.get()));
}

double TestBench::Path::Time(std::span<const gs_tensor> inputs) {
  bench_.host_.ThrowIfCancelled();
  const Stopwatch watch;
  Check(bench_.lowering_->run(executor_.get(), 0, inputs.data(), inputs.size(),
                              OutputsInto(bench_.outputs_)));
  return watch.ms();
}

gs_executor_statistics TestBench::Path::Statistics() const {
  gs_executor_statistics statistics{.struct_size = sizeof(statistics)};
  bench_.lowering_->statistics(executor_.get(), &statistics);
  return statistics;
}

TestBench::TestBench(Host host, const std::string& path, const OptionList& options)
    : host_(host), lowering_(host.Acquire<gs_lowering>("lowering.compiler", "1", GS_LOWERING_ID)) {
  const gs_model_source source{.struct_size = sizeof(source), .path = path.c_str()};
  gs_model* model = nullptr;
  Check(lowering_->open_model(lowering_.self, &source, OptionView(options).get(), &model));
  model_ = {model, lowering_->close_model};
  outputs_.resize(lowering_->signature(model)->output_count);
}

TestBench::Path TestBench::LoadFallback() {
  return {*this, {sizeof(gs_compile_request), "fallback", nullptr, 0}};
}

TestBench::Path TestBench::LoadGear(std::span<const gs_shape> shapes) {
  return {*this, {sizeof(gs_compile_request), "candidate", shapes.data(), 1}};
}

}  // namespace gs::model
