// What torch.save writes: a ZIP archive with a pickle, and an entry for each tensor's storage.
#include "arrays/torch_file.hpp"

#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <vector>

namespace gs::hotspot {
namespace {

constexpr std::string_view kPickleEntry = "data.pkl";
constexpr std::string_view kRebuildTensor = "torch._utils._rebuild_tensor_v2";
// For types that have no storage class. The type is an argument, and the storage counts bytes.
constexpr std::string_view kRebuildUntyped = "torch._utils._rebuild_tensor_v3";
constexpr size_t kTypeArgument = 6;

struct TorchType {
  std::string_view name;
  gs_type type;
};
constexpr TorchType kTorchTypes[] = {
    {"torch.ByteStorage", GS_UINT8},    {"torch.CharStorage", GS_INT8},
    {"torch.ShortStorage", GS_INT16},   {"torch.IntStorage", GS_INT32},
    {"torch.LongStorage", GS_INT64},    {"torch.HalfStorage", GS_FLOAT16},
    {"torch.FloatStorage", GS_FLOAT32}, {"torch.DoubleStorage", GS_FLOAT64},
    {"torch.BoolStorage", GS_BOOL},     {"torch.BFloat16Storage", GS_BFLOAT16},
    {"torch.uint16", GS_UINT16},        {"torch.uint32", GS_UINT32},
    {"torch.uint64", GS_UINT64}};

constexpr auto kTorchNames = [] {
  std::array<std::string_view, 4 + std::size(kTorchTypes)> names{
      kRebuildTensor, kRebuildUntyped, "torch.storage.UntypedStorage", "collections.OrderedDict"};
  std::ranges::transform(kTorchTypes, names.begin() + 4, &TorchType::name);
  return names;
}();

gs_shape IntegersOf(const Pickle& pickle, PickleValue tuple, std::string_view what) {
  gs_shape integers{};
  for (const PickleValue item : pickle.Sequence(tuple, what)) {
    Append(integers, Pickle::Integer(item, what));
  }
  return integers;
}

size_t SizeOnDisk(const std::string& path) {
  struct stat status{};
  return stat(path.c_str(), &status) == 0 ? status.st_size : 0;
}

}  // namespace

bool IsZip(std::string_view head) { return head.starts_with("PK\3\4"); }

bool IsTorchFile(std::string_view head) {
  return IsZip(head) && head.find(kPickleEntry) != std::string_view::npos;
}

// It opens with a pickle of a magic number.
bool IsLegacyTorchFile(std::string_view head) {
  constexpr std::string_view kMagic = "\x8a\x0a\x6c\xfc\x9c\x46\xf9\x20\x6a\xa8\x50\x19";
  return head.starts_with('\x80') && head.substr(0, 32).find(kMagic) != std::string_view::npos;
}

TorchFile::TorchFile(const std::string& path)
    : archive_(path), budget_bytes_(kTorchAllowanceBytes + kMaxTorchExpansion * SizeOnDisk(path)) {
  const std::optional<std::string> pickle = archive_.FindInTopFolder(kPickleEntry);
  if (!pickle) {
    Fail(GS_INVALID_ARGUMENT, "this ZIP archive has no ", kPickleEntry,
         ", so torch.save did not write it; unpack it");
  }
  folder_ = pickle->substr(0, pickle->size() - kPickleEntry.size());
  const std::string byte_order = folder_ + "byteorder";
  RequireSupport(!archive_.Has(byte_order) || archive_.ReadWhole(byte_order, 16) == "little",
                 "its byte order is not 'little'; load it and save it on a little-endian machine");
}

void TorchFile::Spend(size_t bytes) {
  Require(bytes <= budget_bytes_, "the file expands to more than ", kMaxTorchExpansion,
          " times its size, which is the limit; save contiguous tensors without compression");
  budget_bytes_ -= bytes;
}

Pickle TorchFile::ReadPickle() {
  const std::string entry = StrCat(folder_, kPickleEntry);
  Spend(archive_.Size(entry));
  std::string bytes = archive_.ReadWhole(entry, kMaxPickleBytes);
  return WithContext([&] { return Pickle(std::move(bytes), kTorchNames); }, kPickleEntry);
}

std::string TorchFile::PickleHead() const {
  constexpr size_t kHeadBytes = 4096;
  const std::string entry = StrCat(folder_, kPickleEntry);
  std::string head(std::min(archive_.Size(entry), kHeadBytes), '\0');
  archive_.Open(entry).Read(std::as_writable_bytes(std::span(head)));
  return head;
}

TorchTensor TorchFile::Tensor(const Pickle& pickle, PickleValue value) {
  const bool is_untyped = pickle.Name(value) == kRebuildUntyped;
  Require(IsTensor(value) && (is_untyped || pickle.Name(value) == kRebuildTensor),
          "it is not a tensor");
  // (storage, offset, shape, strides, ...), with ("storage", class, key, device, element count).
  const std::span<const PickleValue> arguments = pickle.Items(value);
  Require(arguments.size() >= 4 && arguments[0].kind == PickleValue::kPersistentId &&
              pickle.Items(arguments[0]).size() >= 5,
          "it has no storage");
  const std::span<const PickleValue> storage = pickle.Items(arguments[0]);
  const PickleValue type =
      is_untyped && arguments.size() > kTypeArgument ? arguments[kTypeArgument] : storage[1];
  const auto* known = std::ranges::find(kTorchTypes, pickle.Name(type), &TorchType::name);
  Require(known != std::end(kTorchTypes), "its storage has no element type");
  const size_t width = ElementBytes(known->type);

  const gs_shape shape = IntegersOf(pickle, arguments[2], "its shape");
  const gs_shape strides = IntegersOf(pickle, arguments[3], "its stride");
  const int64_t offset = Pickle::Integer(arguments[1], "its offset");
  constexpr size_t kMaxKeyBytes = 255;
  const std::string_view key = pickle.Text(storage[2], "its storage's key").substr(0, kMaxKeyBytes);
  TorchTensor tensor{CountTensor::From(known->type, shape, &strides), StrCat(folder_, "data/", key),
                     static_cast<size_t>(offset)};

  const size_t bytes = archive_.Size(tensor.entry);
  const size_t size = Pickle::Integer(storage[4], "its storage's size");
  const size_t elements = is_untyped ? size / width : size;
  Require(elements <= bytes / width, tensor.entry, " has ", bytes, " bytes, too few for ",
          static_cast<int64_t>(elements), " elements of ", TypeName(known->type));
  Require(tensor.offset <= elements && tensor.layout.span() <= elements - tensor.offset,
          "with shape ", shape, ", strides ", strides, " and offset ", offset,
          " it reaches outside its storage of ", elements, " elements");
  Spend(std::max(bytes, ByteSize(known->type, shape)));
  return tensor;
}

void TorchFile::ForEachMatrix(const TorchTensor& tensor, const MatrixVisitor& visit) const {
  const CountTensor& layout = tensor.layout;
  const size_t width = ElementBytes(layout.type);
  const bool streams = layout.windows.stride >= layout.matrix_span();
  const size_t held_bytes = (streams ? layout.matrix_span() : layout.span()) * width;
  Require(held_bytes <= kMaxUnstreamedBytes, "it is spread over ", held_bytes,
          " bytes, and the limit is ", kMaxUnstreamedBytes, "; save it after .contiguous()");
  std::vector<std::byte> held(held_bytes);

  ZipEntry entry = archive_.Open(tensor.entry);
  entry.Skip(tensor.offset * width);
  if (streams) {
    const auto read_next = [&](size_t window) {
      if (window > 0) entry.Skip(layout.windows.stride * width - held.size());
      entry.Read(held);
      return held.data();
    };
    layout.ForEachMatrix(read_next, visit);
  } else {
    entry.Read(held);
    layout.ForEachMatrix(held.data(), visit);
  }
  entry.Finish();
}

}  // namespace gs::hotspot
