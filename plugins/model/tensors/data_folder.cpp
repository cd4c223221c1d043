// Matches tensor files to a model's inputs and outputs, by name or by position.
#include "tensors/data_folder.hpp"

#include <algorithm>
#include <optional>

#include "gearshift/io/files.hpp"
#include "tensors/item_file.hpp"
#include "tensors/tensor_file.hpp"

namespace gs::model {
namespace {

// A name as any file system takes it.
std::string PortableName(std::string name) {
  std::ranges::replace_if(name, [](char c) { return c == '/' || c == '\\' || c == ':'; }, '_');
  return name;
}

// The index of the one port that passes the test.
template <typename Test>
std::optional<size_t> OnlyPort(Ports ports, const Test& test) {
  std::optional<size_t> found;
  for (size_t i = 0; i < ports.size(); ++i) {
    if (!test(i)) continue;
    if (found) return std::nullopt;
    found = i;
  }
  return found;
}

std::optional<size_t> PortOfFile(Ports ports, const char* role, const std::string& file) {
  const std::string stem = file.substr(0, file.rfind('.'));
  const auto by_position = OnlyPort(ports, [&](size_t i) { return stem == StrCat(role, '_', i); });
  // A model may call its first input "input_1". Each format's own custom then decides.
  if (by_position && file.ends_with(".pb")) return by_position;
  if (auto exact = OnlyPort(ports, [&](size_t i) { return stem == ports[i]->name; })) return exact;
  if (by_position) return by_position;
  return OnlyPort(ports, [&](size_t i) { return stem == PortableName(ports[i]->name); });
}

std::string QuotedNames(Ports ports) {
  std::string names;
  for (const gs_port* port : ports) names += StrCat(names.empty() ? "'" : ", '", port->name, "'");
  return names.empty() ? "none" : names;
}

// Before NumPy had a bfloat16, ONNX's tests stored its bits as uint16, and cut them off instead of
// rounding. Such a file is not malformed, but it cannot be compared with today's results.
HostTensor ReadForPort(const std::string& file, const gs_port& port) {
  if (PortHas(port, kPortHoldsItems)) return ReadItemFile(file, port);
  HostTensor tensor = ReadTensorFile(file);
  RequireSupport(port.type != GS_BFLOAT16 || tensor.type != GS_UINT16, file,
                 ": bfloat16 that is stored as uint16 is not supported; save it as a bfloat16 .pb");
  return tensor;
}

}  // namespace

DataFolder::DataFolder(std::string path, const gs_signature& signature)
    : path_(WithoutTrailingSlashes(std::move(path))),
      inputs_(InputsAndDefaults(signature)),
      outputs_{"output", {signature.outputs, signature.outputs + signature.output_count}} {
  for (const std::string& file : ListFolder(path_)) {
    if (!IsTensorFileName(file)) continue;
    if (Claim(inputs_, file) || Claim(outputs_, file)) continue;
    Fail(GS_INVALID_ARGUMENT, path_, "/", file, ": the model has no such input or output; its ",
         "inputs are ", QuotedNames(inputs_.ports), " and its outputs ",
         QuotedNames(outputs_.ports));
  }
  ClaimNestedFiles(inputs_);
  ClaimNestedFiles(outputs_);
  RequireComplete(inputs_);
}

std::vector<HostTensor> DataFolder::ReadInputs() const {
  std::vector<HostTensor> tensors;
  const bool feeds_defaults =
      !std::ranges::all_of(std::span(inputs_.files).subspan(inputs_.required), &std::string::empty);
  for (size_t i = 0; i < (feeds_defaults ? inputs_.ports.size() : inputs_.required); ++i) {
    if (inputs_.files[i].empty()) {
      tensors.emplace_back();
      continue;
    }
    const gs_port& port = *inputs_.ports[i];
    const std::string file = StrCat(path_, "/", inputs_.files[i]);
    const HostTensor& tensor = tensors.emplace_back(ReadForPort(file, port));
    Require(tensor.type == port.type && PortTakes(port, tensor.shape), file, ": it holds ",
            TypeName(tensor.type), tensor.shape, ", but input '", port.name, "' takes ",
            TypeName(port.type), DeclaredShape(port));
  }
  return tensors;
}

std::vector<HostTensor> DataFolder::ReadExpectedOutputs() const {
  RequireComplete(outputs_);
  std::vector<HostTensor> tensors;
  tensors.reserve(outputs_.files.size());
  for (size_t i = 0; i < outputs_.ports.size(); ++i) {
    tensors.push_back(ReadForPort(StrCat(path_, "/", outputs_.files[i]), *outputs_.ports[i]));
  }
  return tensors;
}

DataFolder::Side DataFolder::InputsAndDefaults(const gs_signature& signature) {
  std::vector<const gs_port*> ports(signature.inputs, signature.inputs + signature.input_count);
  std::ranges::copy(DefaultsOf(signature), std::back_inserter(ports));
  return {"input", std::move(ports), signature.input_count};
}

// Where inputs may be left out, a file's number does not tell which one it is.
std::optional<size_t> DataFolder::PortNamedWithin(const Side& side, const std::string& file) const {
  if (side.required == side.ports.size() || !file.starts_with("input_") || !file.ends_with(".pb")) {
    return std::nullopt;
  }
  const std::string name = NameInTensorFile(StrCat(path_, "/", file));
  return OnlyPort(side.ports, [&](size_t i) { return name == side.ports[i]->name; });
}

bool DataFolder::Claim(Side& side, const std::string& file) const {
  std::optional<size_t> index = PortNamedWithin(side, file);
  if (!index) index = PortOfFile(side.ports, side.role, file);
  if (!index) return false;
  Require(side.files[*index].empty(), path_, ": both ", side.files[*index], " and ", file,
          " are for ", side.role, " '", side.ports[*index]->name, "'; remove one");
  side.files[*index] = file;
  return true;
}

// Saving "encoder/mask" under its own name leaves it in a subfolder.
void DataFolder::ClaimNestedFiles(Side& side) const {
  for (const gs_port* port : side.ports) {
    const std::string file = StrCat(port->name, ".npy");
    const bool nested = file.find('/') != std::string::npos;
    const bool escapes = file.find("../") != std::string::npos;
    if (nested && !escapes && IsFile(StrCat(path_, "/", file))) Claim(side, file);
  }
}

void DataFolder::RequireComplete(const Side& side) const {
  for (size_t i = 0; i < side.required; ++i) {
    const char* name = side.ports[i]->name;
    Require(!side.files[i].empty(), path_, ": no file for ", side.role, " '", name, "'; add ",
            PortableName(name), ".npy or ", side.role, "_", i, ".pb");
  }
}

}  // namespace gs::model
