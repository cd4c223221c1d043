#include "target/fenced_launch.hpp"

#include <map>

#include "gearshift/cpp/fenced_bytes.hpp"
#include "target/kernel_calls.hpp"

namespace gs::lowering {
namespace {

// Such as a cache that is kept in place, which the kernel knows by its address.
bool IsAlsoAnInput(const gs_node& node, const gs_tensor& output) {
  return std::ranges::any_of(std::span(node.inputs, node.input_count), [&](const gs_tensor* input) {
    return input != nullptr && ElementCount(input->shape) > 0 &&
           gs_memory_address(input->memory) == gs_memory_address(output.memory);
  });
}

}  // namespace

void LaunchFenced(const gs_kernel& kernel, const gs_launch& launch, size_t workspace_bytes) {
  const std::span originals(launch.node->outputs, launch.node->output_count);
  std::vector<gs_tensor> tensors(originals.size());
  std::vector<gs_tensor*> outputs(originals.begin(), originals.end());
  std::map<size_t, FencedBytes> copies;
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i] == nullptr || IsAlsoAnInput(*launch.node, *outputs[i])) continue;
    tensors[i] = *outputs[i];
    tensors[i].memory = {copies.try_emplace(i, ByteSize(tensors[i])).first->second.data(), 0};
    outputs[i] = &tensors[i];
  }
  FencedBytes workspace(workspace_bytes);
  gs_node node = *launch.node;
  node.outputs = outputs.data();
  gs_launch fenced = launch;
  fenced.node = &node;
  fenced.workspace = {workspace.data(), 0};
  Check(CallForNode("launch", &node, kernel.launch, &fenced));

  workspace.Content("its workspace");
  for (const auto& [i, copy] : copies) {
    std::ranges::copy(copy.Content(StrCat("output ", i)),
                      static_cast<char*>(gs_memory_address(originals[i]->memory)));
  }
}

}  // namespace gs::lowering
