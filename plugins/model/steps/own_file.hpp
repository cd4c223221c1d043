// Text files that a step writes again and again, and knows by how they open.
#pragma once

#include <string>
#include <string_view>

namespace gs::model {

// Makes the file's folder, and tells whether the file has content. Refuses one that opens
// otherwise than with the mark, so that a mistyped path destroys nothing.
bool PrepareOwnFile(const std::string& path, std::string_view mark);

// Makes other processes wait for their turn at the files in one file's folder.
class FolderLock {
 public:
  explicit FolderLock(const std::string& file);
  FolderLock(const FolderLock&) = delete;
  FolderLock& operator=(const FolderLock&) = delete;
  ~FolderLock();

 private:
  int descriptor_;
};

}  // namespace gs::model
