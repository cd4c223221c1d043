#include "onnx/tensor_reader.hpp"

#include <charconv>

#include "gearshift/onnx/tensor_message.hpp"
#include "onnx/external_path.hpp"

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

}  // namespace

TensorReader::TensorReader(const char* model_path, const Skeleton* skeleton,
                           std::shared_ptr<const SourceFile> model_file,
                           const CallerMemory& callers, FileAccess access)
    : callers_(callers),
      skeleton_(skeleton),
      access_(access),
      model_path_(model_path != nullptr ? fs::absolute(model_path) : fs::path()),
      model_file_(std::move(model_file)) {}

Value TensorReader::Read(const FileTensor& tensor) {
  const gs_tensor described = onnx::DescribeTensor(tensor.message);
  Value value{.type = described.type, .shape = described.shape};
  if (tensor.message.data_location() == kExternalLocation) {
    value.constant = ReadExternal(tensor.message, described);
  } else if (tensor.elements) {
    onnx::RequireByteSize(described, tensor.elements->size);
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
      WithContext([&] { return SourceAt(location); }, "external data '", location, "'");
  const size_t available = file->size();
  const size_t bytes = PackedByteSize(tensor.type, tensor.shape);
  Require(offset <= available && bytes <= available - offset, "it needs ", bytes,
          " bytes at offset ", offset, ", but '", location, "' has only ", available);
  return std::make_shared<Constant>(file, Extent{offset, bytes}, Constant::Origin::kExternalFile);
}

std::shared_ptr<const ByteSource> TensorReader::SourceAt(const std::string& location) {
  const bool is_produced = skeleton_ != nullptr && skeleton_->produced.contains(location);
  return is_produced ? skeleton_->produced.at(location) : OpenExternal(location);
}

std::shared_ptr<const SourceFile> TensorReader::OpenExternal(const std::string& location) {
  std::shared_ptr<const SourceFile>& file = external_files_[location];
  if (file) return file;

  const Bytes* supplied = callers_.GetFileConstantMem(location);
  if (supplied == nullptr) return file = OpenOnDisk(location);
  const fs::path path = fs::path(location).lexically_normal();
  const fs::path& first = supplied_for_.emplace(supplied, path).first->second;
  Require(first == path, "the supplied file of that name could also be '", first.string(), "'");
  return file = std::make_shared<SourceFile>(*supplied);
}

std::shared_ptr<const SourceFile> TensorReader::OpenOnDisk(const std::string& location) const {
  if (skeleton_ != nullptr) {
    const auto found = skeleton_->files.find(location);
    Require(found != skeleton_->files.end(), "the model's source names no file for it");
    return std::make_shared<SourceFile>(found->second, access_);
  }
  if (model_path_.empty()) {
    Fail(GS_NOT_FOUND,
         callers_.IsUserSetFileConstantMem() ? "it is not among the supplied files"
                                             : "no files are supplied",
         ", and the model has no path to give a folder");
  }
  return std::make_shared<SourceFile>(ExternalPath(model_path_, location), access_);
}

std::vector<std::string> TensorReader::UnusedSuppliedFiles() const {
  std::vector<std::string> names;
  for (const auto& [name, bytes] : callers_.GetAllFileConstantMems()) {
    if (!supplied_for_.contains(&bytes)) names.push_back(name);
  }
  return names;
}

}  // namespace gs::lowering
