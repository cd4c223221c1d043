// Reads a small text file however an editor saved it.
#pragma once

#include <string>

namespace gs {

enum class LastLine { kEnded, kAsSaved };

// Returns UTF-8 without a byte order mark, in which lines end with "\n".
std::string ReadTextFile(const std::string& path, size_t max_bytes,
                         LastLine last_line = LastLine::kEnded);

// The bytes open with a byte order mark, which is dropped.
std::string Utf16ToUtf8(std::string bytes);

}  // namespace gs
