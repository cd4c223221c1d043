#include "onnx/tensor_reader.hpp"

#include <algorithm>
#include <charconv>

#include "gearshift/cpp/quantised_rules.hpp"
#include "gearshift/onnx/tensor_message.hpp"

namespace gs::lowering {
namespace {

namespace fs = std::filesystem;

constexpr int kExternalLocation = 1;

size_t ParseByteCount(const onnx::KeyValue& entry) {
  const std::string& text = entry.value();
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  Require(error == std::errc() && end == text.data() + text.size(), "its ", entry.key(), " '", text,
          "' is not a number of bytes");
  return count;
}

bool IsInside(const fs::path& file, const fs::path& folder) {
  return std::ranges::mismatch(folder, file).in1 == folder.end();
}

}  // namespace

TensorReader::TensorReader(const char* model_path, std::shared_ptr<const MappedFile> model_file,
                           const CallerMemory& callers)
    : callers_(callers),
      model_path_(model_path != nullptr ? fs::absolute(model_path) : fs::path()),
      model_file_(std::move(model_file)) {}

Value TensorReader::Read(const FileTensor& tensor) {
  if (const gs_type type = tensor.message.data_type(); IsNibble(type)) {
    FileTensor bytes = tensor;
    bytes.message.set_data_type(GS_UINT8);
    const gs_tensor one_each = onnx::DescribeTensor(bytes.message);
    bytes.message.clear_dims();
    bytes.message.add_dims(static_cast<int64_t>((ByteSize(one_each) + 1) / 2));
    return {.type = type, .shape = one_each.shape, .constant = Read(bytes).constant};
  }
  const gs_tensor described = onnx::DescribeTensor(tensor.message);
  Value value{.type = described.type, .shape = described.shape};
  if (tensor.message.data_location() == kExternalLocation) {
    value.constant = ReadExternal(tensor.message, described);
  } else if (tensor.elements) {
    onnx::RequireByteSize(described, tensor.elements->size());
    value.constant =
        std::make_shared<Constant>(model_file_, *tensor.elements, Constant::Origin::kModelFile);
  } else {
    value.constant = Constant::CopyOf(onnx::DecodeElements(tensor.message));
  }
  return value;
}

ConstantPtr TensorReader::ReadExternal(const onnx::Tensor& message, const gs_tensor& tensor) {
  std::string location;
  size_t offset = 0;
  for (const onnx::KeyValue& entry : message.external_data()) {
    if (entry.key() == "location") location = entry.value();
    if (entry.key() == "offset") offset = ParseByteCount(entry);
    if (entry.key() == "length") onnx::RequireByteSize(tensor, ParseByteCount(entry));
  }
  Require(!location.empty(), "its data is external, but has no location");

  const auto file =
      WithContext([&] { return OpenExternal(location); }, "external data '", location, "'");
  const size_t available = file->bytes().size();
  const size_t bytes = ByteSize(tensor);
  Require(offset <= available && bytes <= available - offset, "it needs ", bytes,
          " bytes at offset ", offset, ", but '", location, "' has only ", available);
  return std::make_shared<Constant>(file, file->bytes().subspan(offset, bytes),
                                    Constant::Origin::kExternalFile);
}

std::shared_ptr<const MappedFile> TensorReader::OpenExternal(const std::string& location) {
  std::shared_ptr<const MappedFile>& file = external_files_[location];
  if (file) return file;

  const Bytes* supplied = callers_.GetFileConstantMem(location);
  if (supplied == nullptr) return file = MapExternal(location);
  const fs::path path = fs::path(location).lexically_normal();
  const fs::path& first = supplied_for_.emplace(supplied, path).first->second;
  Require(first == path, "the supplied file of that name could also be '", first.string(), "'");
  return file = std::make_shared<MappedFile>(*supplied);
}

std::shared_ptr<const MappedFile> TensorReader::MapExternal(const fs::path& relative) const {
  if (model_path_.empty()) {
    Fail(GS_NOT_FOUND,
         callers_.IsUserSetFileConstantMem() ? "it is not among the supplied files"
                                             : "no files are supplied",
         ", and the model has no path to give a folder");
  }
  Require(relative.is_relative() && std::ranges::count(relative, "..") == 0,
          "it must lie in the model's folder");
  const fs::path path = model_path_.parent_path() / relative;
  auto mapped = std::make_shared<MappedFile>(path);
  // A download cache links a model and its data into one store, so that folder is allowed too.
  const fs::path target = fs::canonical(path);
  Require(IsInside(target, fs::canonical(model_path_.parent_path())) ||
              IsInside(target, fs::weakly_canonical(model_path_).parent_path()),
          "it is a link that leaves the model's folder");
  return mapped;
}

std::vector<std::string> TensorReader::UnusedSuppliedFiles() const {
  std::vector<std::string> names;
  for (const auto& [name, bytes] : callers_.GetAllFileConstantMems()) {
    if (!supplied_for_.contains(&bytes)) names.push_back(name);
  }
  return names;
}

}  // namespace gs::lowering
