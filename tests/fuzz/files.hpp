// An input that stands for files. It is what `tail -n +1 FILE...` prints: each file follows a line
// "==> NAME <==", and a newline parts it from the next.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace gs::fuzz {

struct InputFile {
  std::string name;  // Relative, and without "..".
  std::string_view contents;
};

// Empty if the input is not in that form.
std::vector<InputFile> FilesOf(std::string_view input);

// Replaces what the process's own folder holds, and returns the folder.
std::string WriteFiles(const std::vector<InputFile>& files);

// The path of an input's first file, once all are written.
std::string FirstFileOf(std::string_view input);

}  // namespace gs::fuzz
