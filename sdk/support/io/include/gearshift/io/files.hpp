// Whole files and folders, with errors that name the path.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gs {

bool IsFile(const std::string& path);

std::string WithoutTrailingSlashes(std::string path);

// All before the last slash, or "." if there is none.
std::string FolderOf(const std::string& path);

// The last name of a path, whatever slashes and dots follow it.
std::string BaseName(const std::string& path);

// The names in a folder, sorted, without the hidden ones.
std::vector<std::string> ListFolder(const std::string& folder);

void MakeFolder(const std::string& folder);

std::string ReadFile(const std::string& path, size_t max_bytes);

enum class Readers {
  kUsual,  // Those of the file that is replaced; for a new one, those that the umask leaves.
  kOwner,  // For a name that the program chose: mode 0600, and a link there is not followed.
};

// A reader sees the old file or the whole new one, never a part. Until then it is called
// PATH.NUMBER.tmp. A symbolic link stays, and its target is replaced. A device or a pipe is written
// into.
void ReplaceFile(const std::string& path, const std::vector<std::string_view>& pieces,
                 Readers readers = Readers::kUsual);

}  // namespace gs
