// Built kernels on disk, so that a second start compiles nothing.
#pragma once

#include <optional>
#include <string>

#include "gearshift/cpp/host.hpp"

namespace gs::gpu {

// Its files are named as the compile cache's are, and can share a folder with those. No fault of
// the folder or of a file fails a build.
class BinaryCache {
 public:
  // Takes the option BACKEND.kernel_cache, then the compile cache's folder, then the user's own.
  BinaryCache(Host host, std::string_view backend, gs_options options);

  bool is_on() const { return !folder_.empty(); }

  // The key is all that a binary depends on.
  std::optional<std::string> Read(std::string_view key) const;
  void Write(std::string_view key, std::string_view binary) const;

 private:
  std::string PathFor(std::string_view key) const;
  void RemoveOldest() const;

  Host host_;
  std::string folder_;
};

}  // namespace gs::gpu
