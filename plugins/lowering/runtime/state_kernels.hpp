// The runtime kernel that shows an executor the model's state.
#pragma once

#include "compile/state_store.hpp"
#include "runtime/feeds.hpp"

namespace gs::lowering {

class ObtainState {
 public:
  static constexpr const char* kName = "ObtainState";
  ObtainState(Feeds& feeds, StateStore& store, const Value& state, const Device& device)
      : store_(store),
        state_(state),
        device_(device),
        tensor_(TensorFor(state, GS_TENSOR_ON_DEVICE)) {
    feeds.turn = &store.turn();
  }
  void Run() { tensor_.memory = store_.Obtain(state_, device_); }
  Tensor& output(size_t) { return tensor_; }

 private:
  StateStore& store_;
  const Value& state_;
  const Device& device_;
  Tensor tensor_;
};

}  // namespace gs::lowering
