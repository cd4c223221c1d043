// --record-shapes: the input shapes that arrived, added to a record that `model tune` reads.
// Nothing is read or written unless the step was asked to record.
#pragma once

#include "gearshift/io/step_output.hpp"
#include "tensors/ports.hpp"

namespace gs::model {

// Before the first request: refuses a file that could not be added to.
void CheckShapeRecord(const StepCall& call, Ports inputs);

// Takes all ranks' requests, in order. Those that ran have the keys `shapes` and `rank`.
void AddToShapeRecord(const StepCall& call, Ports inputs, const Json& requests);

// The result's key `shape_record`.
inline Json ShapeRecordPath(const StepCall& call) {
  return call.Has("record_shapes") ? Json(call.Text("record_shapes")) : Json();
}

}  // namespace gs::model
