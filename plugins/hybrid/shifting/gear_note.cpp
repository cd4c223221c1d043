#include "shifting/gear_note.hpp"

#include <cstring>

namespace gs::hybrid {
namespace {

// The shapes follow as they lie in memory, since a cache entry holds for one processor only.
constexpr std::string_view kNoteHeading = "gears 1\n";

}  // namespace

std::string WriteGearNote(std::span<const std::vector<gs_shape>> gears) {
  std::string note(kNoteHeading);
  for (const std::span<const gs_shape> shapes : gears) {
    note.append(reinterpret_cast<const char*>(shapes.data()), shapes.size_bytes());
  }
  return note;
}

std::vector<std::vector<gs_shape>> ReadGearNote(std::string_view note, size_t input_count) {
  const size_t gear_bytes = input_count * sizeof(gs_shape);
  if (!note.starts_with(kNoteHeading) || gear_bytes == 0) return {};
  note.remove_prefix(kNoteHeading.size());
  if (note.size() % gear_bytes != 0) return {};
  std::vector<std::vector<gs_shape>> gears;
  for (size_t offset = 0; offset < note.size(); offset += gear_bytes) {
    std::vector<gs_shape>& shapes = gears.emplace_back(input_count);
    std::memcpy(shapes.data(), &note[offset], gear_bytes);
    for (const gs_shape& shape : shapes) {
      if (shape.rank > GS_MAX_RANK) return {};
    }
  }
  return gears;
}

}  // namespace gs::hybrid
