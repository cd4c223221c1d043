// A fresh folder that is removed, with all that is in it, when the test ends.
#pragma once

#include <string>
#include <string_view>

namespace gs::testing {

class TempDir {
 public:
  TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;
  ~TempDir();

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + '/' + std::string(name); }

  // Makes the folders that name needs, and returns the file's path.
  std::string Write(std::string_view name, std::string_view contents) const;

 private:
  std::string path_;
};

// Replaces the file by renaming, so that a mapping of the old one stays whole.
void WriteFile(const std::string& path, std::string_view contents);
std::string ReadFile(const std::string& path);

}  // namespace gs::testing
