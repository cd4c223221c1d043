// A made-up node, such as a careless model could hold.
#include "probe_node.hpp"

#include <bit>
#include <deque>
#include <ranges>

#include "gearshift/cpp/fenced_bytes.hpp"
#include "gearshift/cpp/tensor.hpp"

namespace gs::conformance {
namespace {

constexpr size_t kMaxProbeBytes = 1 << 20;
constexpr size_t kMaxListLength = 4;

// On a little-endian machine, the first bytes of this are a 1 of that type.
uint64_t BitsOfOne(gs_type type) {
  if (type == GS_FLOAT16) return 0x3C00;
  if (type == GS_FLOAT32) return std::bit_cast<uint32_t>(1.0F);
  return type == GS_FLOAT64 ? std::bit_cast<uint64_t>(1.0) : 1;
}

std::string ValueText(const ProbeAttribute& attribute) {
  const gs_attribute_kind kind = attribute.kind;
  if (kind == GS_ATTRIBUTE_STRING) return StrCat('"', attribute.text, '"');
  if (kind == GS_ATTRIBUTE_STRINGS) return StrCat("[\"", attribute.text, "\"]");
  std::string text;
  for (const int64_t number : attribute.numbers) {
    text += text.empty() ? "" : ",";
    text +=
        kind == GS_ATTRIBUTE_INT || kind == GS_ATTRIBUTE_INTS
            ? StrCat(number)
            : StrCat(number < 0 ? "-" : "", std::abs(number) / 2, number % 2 != 0 ? ".5" : ".0");
  }
  if (kind == GS_ATTRIBUTE_INT || kind == GS_ATTRIBUTE_FLOAT) return text;
  return StrCat(kind == GS_ATTRIBUTE_TENSOR ? "tensor[" : "[", text, ']');
}

std::string NodeText(const char* op, const ProbeNode& node) {
  constexpr size_t kMaxShown = 8;
  std::string text;
  for (const ProbeTensor& input : node.inputs) {
    text += StrCat(text.empty() ? "" : ", ", TypeName(input.form.type), input.form.shape);
  }
  for (const auto& [name, attribute] : node.attributes | std::views::take(kMaxShown)) {
    text += StrCat(text.empty() ? "" : ", ", name, '=', ValueText(attribute));
  }
  return StrCat(op, '(', text, node.attributes.size() > kMaxShown ? ", ...)" : ")",
                node.output_count > 1 ? StrCat(" with ", node.output_count, " outputs") : "");
}

// An attribute's values, in every form that a kind may need.
struct BoundAttribute {
  explicit BoundAttribute(const ProbeAttribute& given)
      : attribute(given), text(given.text.c_str()) {
    std::ranges::transform(given.numbers, floats,
                           [](int64_t number) { return static_cast<float>(number) / 2; });
    tensor = {.type = GS_FLOAT32, .shape = MakeShape({std::ssize(given.numbers)})};
    tensor.memory = {floats, 0};
  }

  gs_attribute View(const char* name) const {
    const gs_attribute_kind kind = attribute.kind;
    switch (kind) {
      case GS_ATTRIBUTE_STRING: return {name, text, attribute.text.size(), kind};
      case GS_ATTRIBUTE_STRINGS: return {name, static_cast<const void*>(&text), 1, kind};
      case GS_ATTRIBUTE_TENSOR: return {name, &tensor, 1, kind};
      case GS_ATTRIBUTE_INT:
      case GS_ATTRIBUTE_INTS:
        return {name, attribute.numbers.data(), attribute.numbers.size(), kind};
      default: return {name, floats, attribute.numbers.size(), kind};
    }
  }

  const ProbeAttribute& attribute;
  const char* text;
  alignas(8) float floats[kMaxListLength]{};
  gs_tensor tensor{};
};

// One node's way through an operator and a kernel. Each stage returns false if it ends there.
class Trial {
 public:
  Trial(const Specimen& specimen, const ProbeNode& probe)
      : specimen_(specimen), probe_(probe), outputs_(probe.output_count) {
    for (const ProbeTensor& given : probe.inputs) {
      char* elements = input_memory_.emplace_back(given.elements.size()).data();
      std::ranges::copy(given.elements, elements);
      inputs_.emplace_back(given.form).memory = {elements, 0};
      input_list_.push_back(&inputs_.back());
    }
    for (gs_tensor& output : outputs_) output_list_.push_back(&output);
    for (const auto& [name, attribute] : probe.attributes) {
      attribute_list_.push_back(attributes_.emplace_back(attribute).View(name.c_str()));
    }
    const gs_operator& definition = specimen.definition;
    node_ = {.struct_size = sizeof(gs_node),
             .inputs = input_list_.data(),
             .input_count = input_list_.size(),
             .outputs = output_list_.data(),
             .output_count = output_list_.size(),
             .attributes = attribute_list_.data(),
             .attribute_count = attribute_list_.size(),
             .name = "probe",
             .domain = definition.domain,
             .op = definition.op,
             .opset = std::max<int64_t>({definition.first_opset, definition.last_opset, 1})};
  }

  const ProbeOutcome& outcome() const { return outcome_; }

  bool Infer() {
    const gs_operator& definition = specimen_.definition;
    FencedBytes parameters(definition.parameter_bytes);
    const bool is_taken = (definition.configure == nullptr ||
                           Passes(definition.configure(&node_, parameters.data()))) &&
                          Passes(definition.infer(&node_, parameters.data()));
    outcome_.effects += parameters.Content("its parameters");
    if (!is_taken) return false;
    const auto is_set = [](const gs_tensor& output) {
      return ElementBytes(output.type) > 0 && output.shape.rank <= GS_MAX_RANK;
    };
    Require(is_set(outputs_[0]), "infer succeeded without giving the output a type and a shape");
    if (!std::ranges::all_of(outputs_, is_set)) return Refuse("it has fewer outputs");
    for (const gs_tensor& output : outputs_) outcome_.effects += StrCat(output.type, output.shape);
    return true;
  }

  // Twice, on memory with different contents.
  bool Run(const gs_kernel& kernel) {
    if (!HasModestOutputs()) return Refuse("its outputs are empty or huge");
    FencedBytes parameters(kernel.parameter_bytes);
    FencedBytes plan(kernel.plan_bytes);
    const char* variant = nullptr;
    gs_launch launch{.struct_size = sizeof(gs_launch),
                     .node = &node_,
                     .parameters = parameters.data(),
                     .plan = plan.data(),
                     .device = specimen_.device,
                     .part_count = 1};
    size_t workspace_bytes = 0;
    const bool is_ready =
        (kernel.claim == nullptr ||
         Passes(kernel.claim(launch.device, &node_, parameters.data(), &variant))) &&
        (kernel.prepare == nullptr ||
         Passes(kernel.prepare(&launch, plan.data(), &workspace_bytes)));
    outcome_.effects += parameters.Content("its parameters");
    plan.Content("its plan");
    if (!is_ready) return false;
    if (workspace_bytes > kMaxProbeBytes) return Refuse("its workspace is huge");

    std::string first;
    std::string second;
    if (!Launch(kernel, launch, workspace_bytes, 0, first)) return false;
    if ((specimen_.definition.flags & GS_OPERATOR_NEVER_FOLDED) != 0) return true;
    Require(Launch(kernel, launch, workspace_bytes, 1, second) && second == first,
            "two runs differ, so it leaves part of the output unwritten, or reads memory before "
            "it writes it");
    outcome_.effects += first;
    return true;
  }

 private:
  bool Refuse(const char* reason) {
    outcome_.refusal = StrCat("refused: ", reason);
    return false;
  }

  bool Passes(gs_status* status) {
    const OwnedStatus failure = WellFormed(status);
    return !failure || Refuse(failure->message);
  }

  bool HasModestOutputs() const {
    double bytes = 0;
    for (const gs_tensor& output : outputs_) {
      if (!IsStatic(output.shape)) return false;
      auto product = static_cast<double>(ElementBytes(output.type));
      for (const int64_t size : output.shape) product *= static_cast<double>(size);
      bytes += product;
    }
    return bytes > 0 && bytes <= kMaxProbeBytes;
  }

  bool Launch(const gs_kernel& kernel, gs_launch launch, size_t workspace_bytes, char filling,
              std::string& written) {
    FencedBytes workspace(workspace_bytes, filling);
    launch.workspace = {workspace.data(), 0};
    std::deque<FencedBytes> memory;
    for (gs_tensor& output : outputs_) {
      output.memory = {memory.emplace_back(ByteSize(output), filling).data(), 0};
    }
    const bool has_run = Passes(kernel.launch(&launch));
    workspace.Content("its workspace");
    for (size_t i = 0; i < memory.size(); ++i) written += memory[i].Content(StrCat("output ", i));
    for (size_t i = 0; i < input_memory_.size(); ++i) {
      Require(input_memory_[i].Content(StrCat("input ", i)) == probe_.inputs[i].elements,
              "it wrote into input ", i);
    }
    return has_run;
  }

  const Specimen& specimen_;
  const ProbeNode& probe_;
  std::deque<FencedBytes> input_memory_;
  std::deque<gs_tensor> inputs_;
  std::vector<gs_tensor> outputs_;
  std::deque<BoundAttribute> attributes_;
  std::vector<const gs_tensor*> input_list_;
  std::vector<gs_tensor*> output_list_;
  std::vector<gs_attribute> attribute_list_;
  gs_node node_{};
  ProbeOutcome outcome_;
};

}  // namespace

ProbeTensor ProbeTensor::Draw(Subject& subject) {
  constexpr gs_type kTypes[] = {GS_FLOAT32, GS_FLOAT32, GS_FLOAT32, GS_FLOAT32, GS_FLOAT32,
                                GS_INT64,   GS_INT64,   GS_BOOL,    GS_UINT8,   GS_INT8,
                                GS_INT32,   GS_FLOAT16, GS_FLOAT64};
  gs_shape shape{};
  for (size_t axis = subject.Draw(0, 4); axis > 0; --axis) {
    Append(shape, static_cast<int64_t>(subject.Draw(1, 5)));
  }
  return DrawLike(subject, subject.Pick(kTypes), shape);
}

// Zeros and ones, which serve as numbers, truth values, indices and sizes alike.
ProbeTensor ProbeTensor::DrawLike(Subject& subject, gs_type type, const gs_shape& shape) {
  ProbeTensor tensor{{.type = type, .shape = shape}};
  for (size_t i = 0; i < ElementCount(shape); ++i) {
    const uint64_t bits = subject.Draw(0, 2) > 0 ? BitsOfOne(type) : 0;
    tensor.elements.append(reinterpret_cast<const char*>(&bits), ElementBytes(type));
  }
  return tensor;
}

ProbeAttribute ProbeAttribute::Draw(Subject& subject, gs_attribute_kind kind) {
  constexpr int64_t kNumbers[] = {-1, 0, 1, 1, 2, 2, 3, 4, 7, 16};
  const bool is_one = kind == GS_ATTRIBUTE_INT || kind == GS_ATTRIBUTE_FLOAT;
  ProbeAttribute attribute{kind,
                           std::vector<int64_t>(is_one ? 1 : subject.Draw(1, kMaxListLength))};
  for (int64_t& number : attribute.numbers) number = subject.Pick(kNumbers);
  return attribute;
}

ProbeOutcome TryNode(const Subject& subject, const Specimen& specimen, const ProbeNode& node) {
  subject.Note(NodeText(specimen.definition.op, node));
  Trial trial(specimen, node);
  if (trial.Infer() && specimen.kernel != nullptr) trial.Run(*specimen.kernel);
  return trial.outcome();
}

}  // namespace gs::conformance
