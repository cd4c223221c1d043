#include "support/byte_source.hpp"

#include <algorithm>

#include "support/aligned_bytes.hpp"

namespace gs::lowering {

void ByteSource::Scan(Extent part, const std::function<bool(Bytes)>& visit) const {
  // One block more, so that a piece can start anywhere and still be read as whole blocks.
  AlignedBytes room(std::min(kPieceBytes, RoundUp(part.size, kBlockBytes)) + kBlockBytes);
  for (size_t offset = part.offset; offset < part.end(); offset += kPieceBytes) {
    const size_t count = std::min(kPieceBytes, part.end() - offset);
    const size_t lead = offset % kBlockBytes;
    const size_t end = std::min(RoundUp(offset + count, kBlockBytes), size());
    Read(offset - lead, {room.data(), end - (offset - lead)});
    if (!visit({room.data() + lead, count})) return;
  }
}

}  // namespace gs::lowering
