// A safetensors file of vectors: a length, a JSON table of contents, and the elements.
#pragma once

#include <fstream>
#include <functional>
#include <span>
#include <string>
#include <string_view>

#include "gearshift/tensor.h"

namespace gs::hotspot {

inline constexpr size_t kMaxSafetensorsHeaderBytes = size_t{100} << 20;

// Judges by a file's first bytes.
bool IsSafetensors(std::string_view head);

// Its errors leave naming the file to the caller.
class SafetensorsFile {
 public:
  struct Vector {
    gs_type type = 0;
    size_t offset = 0;  // In the file.
  };
  using Visitor = std::function<void(std::string_view name, Vector)>;

  // Shows each tensor to `visit`. All must have `length` elements, lie in the file and not overlap.
  SafetensorsFile(const std::string& path, size_t length, const Visitor& visit);

  void ReadCounts(Vector vector, std::span<double> out);

 private:
  void ReadBytes(size_t offset, size_t count);

  std::ifstream file_;
  std::string buffer_;
};

}  // namespace gs::hotspot
