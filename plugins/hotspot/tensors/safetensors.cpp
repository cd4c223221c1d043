// A safetensors file of vectors: a length, a JSON table of contents, and the elements.
#include "tensors/safetensors.hpp"

#include <simdjson.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <system_error>
#include <vector>

#include "arrays/count_tensor.hpp"
#include "dumps/text.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kLengthFieldBytes = sizeof(uint64_t);

struct SafetensorsType {
  std::string_view name;
  gs_type type;
};
constexpr SafetensorsType kSafetensorsTypes[] = {
    {"I8", GS_INT8},     {"I16", GS_INT16},   {"I32", GS_INT32},   {"I64", GS_INT64},
    {"U8", GS_UINT8},    {"U16", GS_UINT16},  {"U32", GS_UINT32},  {"U64", GS_UINT64},
    {"F16", GS_FLOAT16}, {"F32", GS_FLOAT32}, {"F64", GS_FLOAT64}, {"BF16", GS_BFLOAT16}};

struct HeaderEntry {
  std::string_view name;
  gs_type type = 0;
  uint64_t begin = 0;
  uint64_t end = 0;
};

HeaderEntry ParseHeaderEntry(simdjson::dom::key_value_pair json, size_t length, size_t data_bytes) {
  HeaderEntry entry{json.key};
  std::string_view dtype;
  simdjson::dom::array shape;
  const auto fine = [](simdjson::error_code error) { return error == simdjson::SUCCESS; };
  Require(fine(json.value["dtype"].get(dtype)) && fine(json.value["shape"].get(shape)) &&
              fine(json.value["data_offsets"].at(0).get(entry.begin)) &&
              fine(json.value["data_offsets"].at(1).get(entry.end)),
          "it needs a dtype, a shape and two data_offsets that are not negative");

  const auto* known = std::ranges::find(kSafetensorsTypes, dtype, &SafetensorsType::name);
  if (known == std::end(kSafetensorsTypes)) {
    Fail(GS_UNSUPPORTED, "the dtype ", Excerpt(dtype), " is not supported");
  }
  entry.type = known->type;
  uint64_t size = 0;
  if (shape.size() != 1 || !fine(shape.at(0).get(size)) || size != length) {
    Fail(GS_INVALID_ARGUMENT, "its shape is ", Excerpt(simdjson::minify(shape)), "; expected [",
         length, "]");
  }
  const size_t bytes = length * ElementBytes(entry.type);
  Require(entry.begin <= entry.end && entry.end <= data_bytes && entry.end - entry.begin == bytes,
          "its data_offsets are [", entry.begin, ", ", entry.end, "], but it needs ", bytes,
          " bytes within the file's ", data_bytes, " bytes of data");
  return entry;
}

void RequireDisjoint(std::vector<HeaderEntry> entries) {
  std::ranges::sort(entries, {}, &HeaderEntry::begin);
  const auto first = std::ranges::adjacent_find(
      entries, [](const HeaderEntry& a, const HeaderEntry& b) { return b.begin < a.end; });
  if (first != entries.end()) {
    Fail(GS_INVALID_ARGUMENT, "the data_offsets of the tensors ", Excerpt(first[0].name), " and ",
         Excerpt(first[1].name), " overlap");
  }
}

}  // namespace

bool IsSafetensors(std::string_view head) {
  return head.size() > kLengthFieldBytes && head[kLengthFieldBytes] == '{' &&
         head[kLengthFieldBytes - 1] == '\0' && head.find("\"data_offsets\"") != head.npos;
}

SafetensorsFile::SafetensorsFile(const std::string& path, size_t length, const Visitor& visit) {
  file_.rdbuf()->pubsetbuf(nullptr, 0);  // Each read is small and far from the last.
  file_.open(path, std::ios::binary | std::ios::ate);
  Require(file_.is_open(), "cannot read the file: ", std::generic_category().message(errno));
  const auto file_bytes = static_cast<size_t>(file_.tellg());

  uint64_t header_bytes = 0;
  ReadBytes(0, kLengthFieldBytes);
  std::memcpy(&header_bytes, buffer_.data(), kLengthFieldBytes);
  Require(header_bytes <= std::min(file_bytes, kMaxSafetensorsHeaderBytes), "its header claims ",
          header_bytes, " bytes; the file has ", file_bytes, ", and the limit is ",
          kMaxSafetensorsHeaderBytes);
  ReadBytes(kLengthFieldBytes, header_bytes);
  const size_t data_start = kLengthFieldBytes + header_bytes;

  simdjson::dom::parser parser;
  simdjson::dom::object header;
  const simdjson::error_code error = parser.parse(buffer_).get(header);
  Require(error == simdjson::SUCCESS,
          "its header is not a JSON object: ", simdjson::error_message(error));
  std::string().swap(buffer_);

  std::vector<HeaderEntry> entries;
  for (const simdjson::dom::key_value_pair json : header) {
    if (json.key == "__metadata__") continue;
    const auto take = [&] {
      entries.push_back(ParseHeaderEntry(json, length, file_bytes - data_start));
      visit(json.key, {entries.back().type, data_start + entries.back().begin});
    };
    WithContext(take, "tensor ", Excerpt(json.key));
  }
  RequireDisjoint(std::move(entries));
}

void SafetensorsFile::ReadBytes(size_t offset, size_t count) {
  buffer_.resize(count);
  file_.seekg(static_cast<std::streamoff>(offset)).read(buffer_.data(), std::ssize(buffer_));
  Require(file_.good(), "it is cut short");
}

void SafetensorsFile::ReadCounts(Vector vector, std::span<double> out) {
  ReadBytes(vector.offset, out.size() * ElementBytes(vector.type));
  DecodeCounts(vector.type, std::as_bytes(std::span(buffer_)).data(), 1, out);
}

}  // namespace gs::hotspot
