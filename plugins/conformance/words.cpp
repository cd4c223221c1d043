// An operator does not declare its attributes, but their names are among its plugin's strings.
#include "words.hpp"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cctype>
#include <set>
#include <span>

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"

namespace gs::conformance {
namespace {

constexpr size_t kMaxWordBytes = 40;
constexpr size_t kMaxLibraryBytes = size_t{4} << 30;

bool IsLetter(char c) { return std::isalpha(static_cast<unsigned char>(c)) != 0; }
bool IsOfAWord(char c) { return IsLetter(c) || (c >= '0' && c <= '9') || c == '_'; }
bool IsText(char c) { return c >= ' ' && c <= '~'; }

void AddStrings(std::string_view bytes, std::set<std::string>& words) {
  size_t start = 0;
  for (size_t end = 0; end < bytes.size(); ++end) {
    if (IsText(bytes[end])) continue;
    const std::string_view text = bytes.substr(start, end - start);
    start = end + 1;
    const Words found = bytes[end] == '\0' ? WordsIn(text) : Words();
    words.insert(found.begin(), found.end());
    if (found.empty() || !text.ends_with(found.back())) continue;
    // The linker keeps "axis" as the end of "first_axis".
    for (size_t i = 1; i < found.back().size(); ++i) {
      if (IsLetter(found.back()[i])) words.insert(found.back().substr(i));
    }
  }
}

}  // namespace

Words WordsIn(std::string_view text) {
  Words words;
  for (auto start = text.begin(); start != text.end();) {
    const auto end = std::find_if_not(start, text.end(), IsOfAWord);
    const std::string_view word(start, end);
    if (!word.empty() && IsLetter(word[0]) && word.size() <= kMaxWordBytes)
      words.emplace_back(word);
    start = std::find_if(end, text.end(), IsOfAWord);
  }
  return words;
}

Words WordsOfLibrary(const void* function) {
  Dl_info library{};
  Require(dladdr(function, &library) != 0, "its code lies in no library");
  std::set<std::string> words;
  // The compiler may turn a comparison with the shortest names into instructions.
  for (char c = 'A'; c <= 'z'; ++c) {
    if (IsLetter(c)) words.emplace(1, c);
  }
  // From the file, since a sanitizer forbids reading between the constants in memory.
  const std::string file = ReadFile(library.dli_fname, kMaxLibraryBytes);
  const auto& header = *static_cast<const ElfW(Ehdr)*>(library.dli_fbase);
  const auto* segments = reinterpret_cast<const ElfW(Phdr)*>(file.data() + header.e_phoff);
  for (const auto& segment : std::span(segments, header.e_phnum)) {
    if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) != 0) continue;
    AddStrings(std::string_view(file).substr(segment.p_offset, segment.p_filesz), words);
  }
  return {words.begin(), words.end()};
}

}  // namespace gs::conformance
