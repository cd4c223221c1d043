// Runtime kernels for If and Loop. Their bodies are graphs of their own, run on the main stream.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "runtime/executor.hpp"

namespace gs::lowering {

// A result of an If or a Loop. It holds a copy, since a body frees its own tensors when it ends.
class BodyResult {
 public:
  static constexpr const char* kName = "BodyResult";
  static constexpr const char* kReleaseName = "FreeBodyResult";
  BodyResult(L2Allocator& pool, const Value& declared)
      : pool_(pool), declared_(declared.shape), tensor_(TensorFor(declared, GS_TENSOR_ON_DEVICE)) {}
  void Run() { steps_ = 0; }
  void Release();
  Tensor& output(size_t) { return tensor_; }

  // In two steps, because one carried value may become another.
  void Stage(const Tensor& source);
  void Commit();

  // Adds source along the first axis. Finish is for a Loop that may not have run at all.
  void Append(const Tensor& source);
  void Finish();

  // Adds packed items to those that it holds.
  void Extend(const Tensor& source);

  // For a writer that needs no copy.
  void* Allocate(const gs_shape& shape);

 private:
  L2Allocator::Block CopyInto(size_t capacity, const Tensor& source);
  void AddBytes(const Tensor& source);

  L2Allocator& pool_;
  gs_shape declared_;
  Tensor tensor_;
  L2Allocator::Block block_;
  L2Allocator::Block staged_;
  std::optional<gs_shape> staged_shape_;
  int64_t steps_ = 0;
};

// The last use of one of a body's outputs.
class YieldResult {
 public:
  static constexpr const char* kName = "YieldResult";
  enum class Manner { kReplaces, kStacks, kExtends };

  YieldResult(const Tensor& source, BodyResult& result, Manner manner)
      : source_(source), result_(result), manner_(manner) {}
  void Run();

 private:
  const Tensor& source_;
  BodyResult& result_;
  Manner manner_;
};

class RunIf {
 public:
  static constexpr const char* kName = "If";
  RunIf(const Tensor& condition, std::vector<BodyResult*> results,
        std::unique_ptr<GraphInstance> then_body, std::unique_ptr<GraphInstance> else_body)
      : condition_(condition),
        results_(std::move(results)),
        then_(std::move(then_body)),
        else_(std::move(else_body)) {}
  void Run();

 private:
  const Tensor& condition_;
  std::vector<BodyResult*> results_;
  std::unique_ptr<GraphInstance> then_;
  std::unique_ptr<GraphInstance> else_;
};

// The two inputs that every Loop body has.
struct LoopState {
  static constexpr const char* kName = "LoopState";
  LoopState(const Value& count_input, const Value& condition_input);
  LoopState(const LoopState&) = delete;
  LoopState& operator=(const LoopState&) = delete;
  Tensor& output(size_t i) { return tensors[i]; }

  int64_t iteration = 0;
  bool condition = true;  // As long as the body runs, so it never changes.
  bool goes_on = true;
  Tensor tensors[2];
};

class YieldCondition {
 public:
  static constexpr const char* kName = "YieldCondition";
  YieldCondition(const Tensor& source, LoopState& state) : source_(source), state_(state) {}
  void Run();

 private:
  const Tensor& source_;
  LoopState& state_;
};

class RunLoop {
 public:
  static constexpr const char* kName = "Loop";
  // inputs has the count and the condition, which may be null, and the first carried values.
  RunLoop(Feeds& feeds, LoopState& state, std::vector<Tensor*> inputs,
          std::vector<BodyResult*> results, std::unique_ptr<GraphInstance> body)
      : cancellation_(feeds.cancellation),
        state_(state),
        inputs_(std::move(inputs)),
        results_(std::move(results)),
        body_(std::move(body)) {}
  void Run();

 private:
  Cancellation& cancellation_;
  LoopState& state_;
  std::vector<Tensor*> inputs_;
  std::vector<BodyResult*> results_;
  std::unique_ptr<GraphInstance> body_;
};

}  // namespace gs::lowering
