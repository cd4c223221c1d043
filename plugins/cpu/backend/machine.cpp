// Reads cache sizes on Linux.
#include "backend/machine.hpp"

#include <fstream>
#include <string>

namespace gs::cpu {
namespace {

// The first value in a file; empty or zero if it has none.
template <typename T>
T ReadFirst(const std::string& path) {
  T value{};
  std::ifstream(path) >> value;
  return value;
}

Caches ReadCaches() {
  Caches caches;
  for (int index = 0;; ++index) {
    const std::string folder = "/sys/devices/system/cpu/cpu0/cache/index" + std::to_string(index);
    const int level = ReadFirst<int>(folder + "/level");
    if (level == 0) return caches;
    const size_t bytes = ReadFirst<size_t>(folder + "/size") << 10;  // Such as "48K".
    if (bytes == 0 || ReadFirst<std::string>(folder + "/type") == "Instruction") continue;
    if (level == 1) caches.level1_bytes = bytes;
    if (level == 2) caches.level2_bytes = bytes;
  }
}

}  // namespace

Caches DetectCaches() {
  static const Caches kCaches = ReadCaches();
  return kCaches;
}

}  // namespace gs::cpu
