// NumPy's .npy format: a magic string, a Python dictionary that describes the array, its elements.
#include "gearshift/io/npy.hpp"

#include <algorithm>
#include <charconv>
#include <cstring>
#include <set>

namespace gs {
namespace {

constexpr std::string_view kNpyMagic = "\x93NUMPY";
constexpr size_t kNpyAlignment = 64;

struct NpyType {
  std::string_view code;
  gs_type type;
};
constexpr NpyType kNpyTypes[] = {{"f4", GS_FLOAT32}, {"f8", GS_FLOAT64}, {"f2", GS_FLOAT16},
                                 {"i1", GS_INT8},    {"i2", GS_INT16},   {"i4", GS_INT32},
                                 {"i8", GS_INT64},   {"u1", GS_UINT8},   {"u2", GS_UINT16},
                                 {"u4", GS_UINT32},  {"u8", GS_UINT64},  {"b1", GS_BOOL}};

struct NpyLayout {
  gs_type type = 0;
  bool big_endian = false;
  bool fortran_order = false;
  gs_shape shape{};
};

// Reads {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } with its keys in any order.
class NpyDictionary {
 public:
  explicit NpyDictionary(std::string_view text) : rest_(text) {}

  NpyLayout Parse() {
    Expect("{");
    ParseItems("}", [this] { ParseEntry(); });
    Require(keys_.size() == 3, "its header needs all of 'descr', 'fortran_order' and 'shape'");
    return layout_;
  }

 private:
  void ParseEntry() {
    const std::string_view key = ParseString();
    Require(keys_.insert(key).second, "its header repeats the key '", key, "'");
    Expect(":");
    if (key == "descr") {
      ParseType();
    } else if (key == "fortran_order") {
      layout_.fortran_order = Accept("True");
      if (!layout_.fortran_order) Expect("False");
    } else {
      Require(key == "shape", "its header has the unknown key '", key, "'");
      ParseShape();
    }
  }

  void ParseType() {
    RequireSupport(!Accept("["), "arrays of records are not supported");
    const std::string_view descr = ParseString();
    const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
    const auto* known = std::ranges::find(kNpyTypes, code, &NpyType::code);
    RequireSupport(known != std::end(kNpyTypes), "elements of NumPy type '", descr,
                   "' are not supported; save booleans, integers or floats of up to 64 bits");
    layout_.type = known->type;
    layout_.big_endian = descr.starts_with('>');
  }

  void ParseShape() {
    Expect("(");
    ParseItems(")", [&] {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(rest_.data(), rest_.data() + rest_.size(), size);
      if (error != std::errc()) Refuse("a size");
      rest_.remove_prefix(end - rest_.data());
      Accept("L");  // Python 2 wrote 3L.
      Append(layout_.shape, size);
    });
  }

  template <typename ParseItem>
  void ParseItems(std::string_view closer, const ParseItem& parse_item) {
    while (!Accept(closer)) {
      parse_item();
      if (!Accept(",")) return Expect(closer);
    }
  }

  std::string_view ParseString() {
    const bool double_quotes = Accept("\"");
    if (!double_quotes) Expect("'");
    const size_t length = rest_.find(double_quotes ? '"' : '\'');
    if (length > kMaxString) Refuse("a short string");
    const std::string_view text = rest_.substr(0, length);
    rest_.remove_prefix(length + 1);
    return text;
  }

  // Skips white space, whether or not the token follows.
  bool Accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    const bool found = rest_.starts_with(token);
    if (found) rest_.remove_prefix(token.size());
    return found;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) Refuse(token);
  }

  [[noreturn]] void Refuse(std::string_view wanted) const {
    Fail(GS_INVALID_ARGUMENT, "its header is damaged: expected ", wanted, " at ", rest_.size(),
         " bytes before its end");
  }

  static constexpr size_t kMaxString = 64;
  std::string_view rest_;
  std::set<std::string_view> keys_;
  NpyLayout layout_;
};

// Leaves only the elements in file.
NpyLayout TakeNpyHeader(std::string_view& file) {
  const auto take = [&file](size_t bytes) {
    Require(bytes <= file.size(), "it ends inside its header");
    const std::string_view taken = file.substr(0, bytes);
    file.remove_prefix(bytes);
    return taken;
  };
  Require(!file.starts_with("PK"), "it is an .npz archive; save each array with numpy.save");
  Require(file.starts_with(kNpyMagic), "it is not a NumPy file; write it with numpy.save");
  take(kNpyMagic.size());
  const int version = static_cast<uint8_t>(take(2).front());
  RequireSupport(version >= 1 && version <= 3, "version ", version,
                 " of the .npy format is not supported; versions 1 to 3 are");
  const std::string_view length_field = take(version == 1 ? 2 : 4);
  uint32_t length = 0;
  std::memcpy(&length, length_field.data(), length_field.size());
  return NpyDictionary(take(length)).Parse();
}

// In the source the first axis varies fastest; in the result, the last.
std::vector<std::byte> FromFortranOrder(const HostTensor& source) {
  const size_t width = ElementBytes(source.type);
  std::vector<std::byte> result(source.bytes.size());
  for (size_t from = 0; from < result.size() / width; ++from) {
    size_t rest = from;
    size_t to = 0;
    for (const int64_t size : source.shape) {
      to = to * size + rest % size;
      rest /= size;
    }
    std::memcpy(&result[to * width], &source.bytes[from * width], width);
  }
  return result;
}

}  // namespace

HostTensor DecodeNpy(std::string_view file) {
  const NpyLayout layout = TakeNpyHeader(file);
  HostTensor tensor{layout.type, layout.shape};
  const size_t needed = ByteSize(tensor.type, tensor.shape);
  Require(file.size() == needed, "it holds ", file.size(), " bytes of elements, but ",
          TypeName(tensor.type), tensor.shape, " needs ", needed);
  const auto elements = std::as_bytes(std::span(file));
  tensor.bytes.assign(elements.begin(), elements.end());

  if (layout.big_endian) {
    const auto width = static_cast<ptrdiff_t>(ElementBytes(tensor.type));
    for (auto at = tensor.bytes.begin(); at != tensor.bytes.end(); at += width) {
      std::reverse(at, at + width);
    }
  }
  if (layout.fortran_order) tensor.bytes = FromFortranOrder(tensor);
  return tensor;
}

std::string NpyHeader(gs_type type, const gs_shape& shape) {
  const auto* known = std::ranges::find(kNpyTypes, type, &NpyType::type);
  RequireSupport(known != std::end(kNpyTypes), "NumPy has no type for ", TypeName(type));
  std::string dictionary = StrCat("{'descr': '", ElementBytes(type) == 1 ? '|' : '<', known->code,
                                  "', 'fortran_order': False, 'shape': (");
  for (const int64_t size : shape) dictionary += StrCat(size, ", ");
  dictionary += "), }";

  // The version and the length take four bytes, and a newline ends the padding.
  const size_t unpadded = kNpyMagic.size() + 4 + dictionary.size() + 1;
  dictionary.append(-unpadded % kNpyAlignment, ' ') += '\n';
  return StrCat(kNpyMagic, '\1', '\0', static_cast<char>(dictionary.size()),
                static_cast<char>(dictionary.size() >> 8), dictionary);
}

}  // namespace gs
