// A manager over the stand-in compiler.
#pragma once

#include "fixture.hpp"
#include "stand_in/stand_in.hpp"

namespace gs::hybrid {

class StandInTest : public ::testing::Test {
 protected:
  // Whatever a test did, nothing of the compiler's may outlast the manager's work.
  void TearDown() override {
    manager_.Finalize();
    EXPECT_EQ(stand_in_.live_objects, 0);
  }

  void Add(gs_graph_id id = 0) { manager_.AddGraph(id, "copy.onnx", TwoGears()); }

  int RunCopy(const SumInputs& inputs) {
    Outputs outputs;
    const gs_route route = manager_.RunGraph(0, inputs.views, outputs.allocator());
    EXPECT_EQ(outputs[0].values<float>(), inputs.tensors[0].values<float>());
    return GearOf(route);
  }

  const SumInputs hit_{{4, 32}, {1, 32}};
  const SumInputs miss_{{2, 32}, {1, 32}};
  testing::TestHost host_{{STAND_IN_FOLDER}};
  StandIn& stand_in_ = *static_cast<StandIn*>(
      host_.Acquire<gs_lowering>("lowering.compiler", "1", GS_LOWERING_ID).self);
  GraphManager manager_{host_, {{"workers", "3"}}};
};

}  // namespace gs::hybrid
