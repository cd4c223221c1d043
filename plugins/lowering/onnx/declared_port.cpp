#include "onnx/declared_port.hpp"

#include "graph/forms.hpp"
#include "onnx/model_file.hpp"

namespace gs::lowering {

DeclaredPort ReadPort(const std::string& name, const onnx::Type& type) {
  const onnx::Type& value = type.has_optional_type() ? type.optional_type().elem_type() : type;
  const onnx::TensorType& tensor =
      (value.has_sequence_type() ? value.sequence_type().elem_type() : value).tensor_type();
  if (type.has_optional_type() || type.has_sequence_type()) {
    // Nobody holds items to their declared shapes.
    return {name, FormHolding({.is_sequence = value.has_sequence_type(),
                               .is_optional = type.has_optional_type(),
                               .type = tensor.elem_type()})};
  }
  if (!tensor.has_shape()) return {name, FormOf(tensor.elem_type(), std::nullopt)};
  DeclaredPort port{name, {.type = tensor.elem_type()}};
  for (const onnx::Dimension& size : tensor.shape().dim()) {
    const bool fixed = size.has_dim_value() && size.dim_value() >= 0;
    Append(port.form.shape, fixed ? size.dim_value() : GS_UNKNOWN_SIZE);
    port.symbols.push_back(fixed ? "" : size.dim_param());
  }
  return port;
}

// A value may stand for an optional that has it, and an empty sequence for one of any type.
bool MayGive(const DeclaredPort& output, const Value& inferred) {
  const Value& declared = output.form;
  if (ElementTypeOf(declared) == 0) return true;
  const bool is_vacant = inferred.contents && inferred.contents->is_vacant;
  return (ElementTypeOf(declared) == ElementTypeOf(inferred) || is_vacant) &&
         declared.IsSequence() == inferred.IsSequence() &&
         (declared.contents || !inferred.contents);
}

void CompleteOutput(DeclaredPort& output, const Value& inferred) {
  if (!MayGive(output, inferred)) {
    Fail(GS_INVALID_ARGUMENT, "output '", output.name, "' is declared as ", KindText(output.form),
         ", but the graph gives ", KindText(inferred));
  }
  if (inferred.contents && output.form.contents && ElementTypeOf(output.form) != 0) return;
  if (inferred.any_rank || output.form.shape.rank != inferred.shape.rank) output.symbols.clear();
  output.form = FormOf(inferred);
}

gs_port PortOf(const DeclaredPort& declared) {
  const Value& form = declared.form;
  gs_port port{.struct_size = sizeof(gs_port),
               .name = declared.name.c_str(),
               .type = form.type,
               .shape = form.shape};
  for (size_t axis = 0; axis < GS_MAX_RANK; ++axis) {
    port.symbols[axis] = axis < declared.symbols.size() ? declared.symbols[axis].c_str() : "";
  }
  if (form.any_rank) port.flags = GS_PORT_ANY_RANK;
  if (!form.contents) return port;
  if (form.contents->is_sequence) port.flags |= GS_PORT_SEQUENCE;
  if (form.contents->is_optional) port.flags |= GS_PORT_OPTIONAL;
  port.item_type = form.contents->type;
  return port;
}

}  // namespace gs::lowering
