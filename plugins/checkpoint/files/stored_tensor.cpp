#include "files/stored_tensor.hpp"

#include <algorithm>

namespace gs::checkpoint {
namespace {

class RowsInFile final : public Recipe {
 public:
  RowsInFile(const std::string& name, const StoredTensor& tensor, const BlockFormat& format)
      : Recipe(format, tensor.shape, name), file_(tensor.file), offset_(tensor.offset) {}

  void ReadRows(size_t first, size_t count, std::byte* out) const override {
    file_->read(offset_ + first * row_bytes(), {out, count * row_bytes()});
  }

 private:
  FilePtr file_;
  size_t offset_;
};

}  // namespace

void RequireWholeAndApart(const StoredTensors& tensors) {
  std::vector<const StoredTensors::value_type*> in_order;
  for (const auto& named : tensors) {
    if (named.second.bytes > 0) in_order.push_back(&named);
  }
  std::ranges::sort(in_order, {}, [](const auto* named) { return named->second.offset; });
  for (size_t i = 0; i < in_order.size(); ++i) {
    const auto& [name, tensor] = *in_order[i];
    const size_t size = tensor.file->size;
    Require(tensor.offset <= size && tensor.bytes <= size - tensor.offset,
            "it is cut short: tensor '", name, "' needs ", tensor.bytes, " bytes at offset ",
            tensor.offset, ", but the file has ", size);
    if (i + 1 == in_order.size()) break;
    Require(tensor.offset + tensor.bytes <= in_order[i + 1]->second.offset, "the tensors '", name,
            "' and '", in_order[i + 1]->first, "' overlap");
  }
}

void AddTensor(StoredTensors& tensors, const std::string& name, StoredTensor tensor) {
  Require(tensors.emplace(name, std::move(tensor)).second, "tensor '", name, "' is stored twice");
}

Weight WeightOf(const std::string& name, const StoredTensor& tensor) {
  if (tensor.decoded) return tensor.decoded;
  if (!tensor.format) Fail(GS_UNSUPPORTED, "its type ", tensor.type, " is not supported");
  return std::make_shared<RowsInFile>(name, tensor, *tensor.format);
}

}  // namespace gs::checkpoint
