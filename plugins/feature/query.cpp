#include "query.hpp"

#include <algorithm>
#include <cstring>

namespace gs::feature {
namespace {

constexpr size_t kMinRecordBytes = 256;  // The first release's.
// Far beyond any growth, so that a size which was never set is not followed through memory.
constexpr size_t kMaxRecordBytes = 65536;

}  // namespace

std::vector<gs_feature_record> QueryRecords(Feature<gs_backend> backend) {
  RequireSupport(
      GS_HAS(gs_backend, backend.table, query_features) && backend->query_features != nullptr,
      "it has no query_features");
  const gs_feature_record* first = nullptr;
  size_t count = 0;
  size_t record_bytes = 0;
  Check(backend->query_features(backend.self, &first, &count, &record_bytes));
  if (count == 0) return {};
  Require(first != nullptr, "it counts ", count, " records, but gives none");
  Require(count <= GS_MAX_FEATURE_RECORDS, "it gives ", count, " records, and the limit is ",
          GS_MAX_FEATURE_RECORDS);
  Require(record_bytes >= kMinRecordBytes && record_bytes <= kMaxRecordBytes, "its records have ",
          record_bytes, " bytes, and must have ", kMinRecordBytes, " to ", kMaxRecordBytes);

  std::vector<gs_feature_record> records(count);
  for (size_t i = 0; i < count; ++i) {
    std::memcpy(&records[i], reinterpret_cast<const std::byte*>(first) + i * record_bytes,
                std::min(record_bytes, sizeof(gs_feature_record)));
  }
  return records;
}

}  // namespace gs::feature
