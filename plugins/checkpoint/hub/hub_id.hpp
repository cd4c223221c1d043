// The name of a model on the hub: OWNER/NAME[@REVISION][:FILE]
#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace gs::checkpoint {

struct HubId {
  std::string repository;
  std::string revision;
  std::string file;  // A GGUF file's name or its ending. It may be empty.
};

// Nothing unless the repository and the revision are safe as paths.
std::optional<HubId> ParseHubId(std::string_view text);

// Lower-case hexadecimal, as commits and hashes are.
bool IsHash(std::string_view text, size_t digits);
inline bool IsCommit(std::string_view text) { return IsHash(text, 40); }

}  // namespace gs::checkpoint
