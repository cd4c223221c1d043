// Short names for content, by which ranks compare what they have loaded.
#pragma once

#include <span>
#include <string>

namespace gs::distributed {

std::string DigestOfBytes(std::span<const std::byte> bytes);

// Of an ONNX file and all its external data. They are read in pieces, and never mapped, so that
// the experts of other ranks do not count against this one's memory. A checkpoint is not read
// here, since the digest of each of its experts covers all of its files.
std::string DigestOfModel(const std::string& path);

}  // namespace gs::distributed
