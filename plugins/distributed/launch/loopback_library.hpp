// loopback_bind.c's library, which the plugin carries within itself, as a file for LD_PRELOAD.
#pragma once

#include <string>

namespace gs::distributed {

// The file is in memory, so no folder has to allow programs, or have a name without spaces.
class LoopbackLibrary {
 public:
  // Throws if a child could not load it, since the loader would go on without it.
  LoopbackLibrary();
  ~LoopbackLibrary();
  LoopbackLibrary(const LoopbackLibrary&) = delete;
  LoopbackLibrary& operator=(const LoopbackLibrary&) = delete;

  // Valid in this user's other processes.
  const std::string& path() const { return path_; }

 private:
  void FillAndTry();

  int descriptor_;
  std::string path_;
};

}  // namespace gs::distributed
