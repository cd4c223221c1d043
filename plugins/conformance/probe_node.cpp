// A made-up node without attributes, such as a careless model could hold.
#include "probe_node.hpp"

#include "gearshift/cpp/tensor.hpp"

namespace gs::conformance {
namespace {

constexpr char kFence = 0x5A;
constexpr size_t kFenceLines = 5;
constexpr size_t kMaxOutputBytes = 1 << 20;

gs_tensor DrawTensor(Subject& subject) {
  constexpr gs_type kTypes[] = {GS_FLOAT32, GS_FLOAT32, GS_FLOAT32, GS_FLOAT32,
                                GS_INT64,   GS_INT64,   GS_BOOL,    GS_UINT8};
  gs_tensor tensor{kTypes[subject.Draw(0, std::size(kTypes) - 1)]};
  for (size_t axis = subject.Draw(0, 4); axis > 0; --axis) {
    Append(tensor.shape, static_cast<int64_t>(subject.Draw(1, 5)));
  }
  return tensor;
}

// Zeros and ones, which serve as numbers, truth values, indices and sizes alike.
FencedBytes DrawElements(Subject& subject, const gs_tensor& tensor) {
  FencedBytes bytes(ByteSize(tensor));
  const size_t width = ElementBytes(tensor.type);
  for (size_t i = 0; i < ElementCount(tensor.shape); ++i) {
    const size_t whole = std::min<size_t>(subject.Draw(0, 2), 1);
    const auto real = static_cast<float>(whole);
    const void* value = tensor.type == GS_FLOAT32 ? static_cast<const void*>(&real) : &whole;
    std::memcpy(bytes.data() + i * width, value, width);
  }
  return bytes;
}

}  // namespace

FencedBytes::FencedBytes(size_t count, char filling)
    : count_(count), lines_(count / sizeof(Line) + kFenceLines) {
  std::memset(data(), kFence, lines_.size() * sizeof(Line));
  std::memset(data(), filling, count);
}

std::string FencedBytes::Content() {
  const std::string_view all(data(), lines_.size() * sizeof(Line));
  Require(all.find_first_not_of(kFence, count_) == std::string_view::npos,
          "it wrote beyond the memory that it was given");
  return std::string(all.substr(0, count_));
}

ProbeNode::ProbeNode(Subject& subject, const gs_operator& definition)
    : definition_(definition), inputs_(subject.Draw(0, 4)) {
  std::string text;
  for (gs_tensor& input : inputs_) {
    const bool is_like_the_first = &input != inputs_.data() && subject.Draw(0, 1) == 0;
    input = is_like_the_first ? inputs_[0] : DrawTensor(subject);
    input.memory = {elements_.emplace_back(DrawElements(subject, input)).data(), 0};
    input_list_.push_back(&input);
    text += StrCat(text.empty() ? "" : ", ", TypeName(input.type), input.shape);
  }
  subject.Note(definition.op, '(', text, ')');
  node_ = {.struct_size = sizeof(gs_node),
           .inputs = input_list_.data(),
           .input_count = input_list_.size(),
           .outputs = &output_list_,
           .output_count = 1,
           .name = "probe",
           .domain = definition.domain,
           .op = definition.op,
           .opset = std::max<int64_t>({definition.first_opset, definition.last_opset, 1})};
}

bool ProbeNode::Infer() {
  FencedBytes parameters(definition_.parameter_bytes);
  const bool is_refused = (definition_.configure != nullptr &&
                           CodeOf(definition_.configure(&node_, parameters.data())) != 0) ||
                          CodeOf(definition_.infer(&node_, parameters.data())) != 0;
  parameters.Content();
  if (is_refused) return false;
  Require(ElementBytes(output_.type) > 0 && output_.shape.rank <= GS_MAX_RANK,
          "infer succeeded without giving the output a type and a shape");
  return true;
}

std::optional<std::string> ProbeNode::Run(const gs_kernel& kernel, gs_device* device,
                                          char filling) {
  const size_t bytes = IsStatic(output_.shape) ? ByteSize(output_) : 0;
  if (bytes == 0 || bytes > kMaxOutputBytes) return std::nullopt;
  FencedBytes parameters(kernel.parameter_bytes);
  FencedBytes plan(kernel.plan_bytes);
  const char* variant = nullptr;
  gs_launch launch{.struct_size = sizeof(gs_launch),
                   .node = &node_,
                   .parameters = parameters.data(),
                   .plan = plan.data(),
                   .device = device,
                   .part_count = 1};
  size_t workspace_bytes = 0;
  if ((kernel.claim != nullptr &&
       CodeOf(kernel.claim(device, &node_, parameters.data(), &variant)) != 0) ||
      (kernel.prepare != nullptr &&
       CodeOf(kernel.prepare(&launch, plan.data(), &workspace_bytes)) != 0)) {
    return std::nullopt;
  }
  FencedBytes workspace(workspace_bytes, filling);
  FencedBytes output(bytes, filling);
  launch.workspace = {workspace.data(), 0};
  output_.memory = {output.data(), 0};
  const gs_code failure = CodeOf(kernel.launch(&launch));
  output_.memory = {};
  for (FencedBytes* each : {&parameters, &plan, &workspace}) each->Content();
  return failure == 0 ? std::optional(output.Content()) : std::nullopt;
}

}  // namespace gs::conformance
