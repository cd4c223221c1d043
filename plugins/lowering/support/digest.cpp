#include "support/digest.hpp"

#include <xxhash.h>
#if defined(__x86_64__) && __has_include(<xxh_x86dispatch.h>)
#include <xxh_x86dispatch.h>  // Redirects XXH3 to the widest vectors that the processor has.
#endif

#include <algorithm>
#include <cinttypes>
#include <cstdio>
#include <new>

#include "gearshift/cpp/parallel_for.hpp"

namespace gs::lowering {

void AppendTo(std::string& text, const Digest& digest) {
  char digits[33];
  std::snprintf(digits, sizeof(digits), "%016" PRIx64 "%016" PRIx64, digest.high, digest.low);
  text += digits;
}

Digest DigestOf(Bytes bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

Digester::Digester()
    : state_(XXH3_createState(), [](XXH3_state_t* state) { XXH3_freeState(state); }) {
  if (!state_) throw std::bad_alloc();
  XXH3_128bits_reset(state_.get());
}

void Digester::Add(Bytes piece) { XXH3_128bits_update(state_.get(), piece.data(), piece.size()); }

Digest Digester::Result() const {
  const XXH128_hash_t hash = XXH3_128bits_digest(state_.get());
  return {hash.high64, hash.low64};
}

std::vector<Digest> DigestsOf(std::span<const std::vector<Bytes>> lists, size_t thread_limit) {
  constexpr size_t kChunkBytes = size_t{4} << 20;
  std::vector<Bytes> chunks;
  std::vector<size_t> starts = {0};
  size_t total = 0;
  for (const std::vector<Bytes>& list : lists) {
    for (const Bytes piece : list) {
      // A short chunk, even an empty one, marks the end of each piece.
      for (size_t offset = 0; offset <= piece.size(); offset += kChunkBytes) {
        chunks.push_back(piece.subspan(offset, std::min(kChunkBytes, piece.size() - offset)));
      }
      total += piece.size();
    }
    starts.push_back(chunks.size());
  }

  std::vector<Digest> of_chunks(chunks.size());
  ParallelFor(chunks.size(), std::min(thread_limit, total / kChunkBytes),
              [&](size_t i) { of_chunks[i] = DigestOf(chunks[i]); });
  std::vector<Digest> digests(lists.size());
  for (size_t i = 0; i < lists.size(); ++i) {
    digests[i] =
        DigestOf(std::as_bytes(std::span(of_chunks).first(starts[i + 1]).subspan(starts[i])));
  }
  return digests;
}

}  // namespace gs::lowering
