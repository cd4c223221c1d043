// --record-shapes: the input shapes that arrived, added to a record that `model tune` reads.
#include "steps/shape_recording.hpp"

#include "gearshift/cpp/tensor.hpp"
#include "gearshift/io/files.hpp"
#include "steps/own_file.hpp"
#include "tuning/shape_list.hpp"

namespace gs::model {
namespace {

Traffic EarlierTraffic(const StepCall& call, const OpenAxes& axes) {
  const std::string path = call.Text("record_shapes");
  Traffic traffic;
  if (PrepareOwnFile(path, kShapeRecordMark)) {
    // A column that is not read would be lost.
    const auto refuse = [](const std::string& message) { Fail(GS_INVALID_ARGUMENT, message); };
    WithContext([&] { ReadShapeList(path, axes, traffic, refuse); },
                "--record-shapes cannot add this model's shapes");
  }
  return traffic;
}

}  // namespace

void CheckShapeRecord(const StepCall& call, Ports inputs) {
  if (call.Has("record_shapes")) EarlierTraffic(call, OpenAxes(inputs));
}

void AddToShapeRecord(const StepCall& call, Ports inputs, const Json& requests) {
  if (!call.Has("record_shapes")) return;
  const std::string path = call.Text("record_shapes");
  const OpenAxes axes(inputs);
  const FolderLock lock(path);
  Traffic traffic = EarlierTraffic(call, axes);
  std::map<size_t, std::optional<OpenSizes>> last_on_rank;
  for (const Json& request : requests) {
    if (!request.contains("shapes")) continue;
    std::vector<gs_shape> shapes;
    for (const Json& shape : request.at("shapes")) {
      shapes.push_back(MakeShape(shape.get<std::vector<int64_t>>()));
    }
    const OpenSizes sizes = axes.SizesOf(shapes);
    const bool is_repeat = std::exchange(last_on_rank[request.at("rank")], sizes) == sizes;
    traffic.Add(sizes, 1, is_repeat ? 1 : 0);
  }
  ReplaceFile(path, {ShapeRecordText(axes, traffic)});
}

}  // namespace gs::model
