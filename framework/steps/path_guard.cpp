#include "steps/path_guard.hpp"

#include <filesystem>
#include <fstream>

#include "base/paths.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/io/links.hpp"

namespace gs::framework {
namespace {

using std::filesystem::file_type;

constexpr size_t kOpeningBytes = 4096;

file_type TypeOfFile(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::status(path, ignored).type();
}

bool IsSameFile(const std::string& one, const std::string& other) {
  std::error_code ignored;
  return std::filesystem::equivalent(one, other, ignored) ||
         DestinationOf(one) == DestinationOf(other);
}

std::string OpeningOf(const std::string& path) {
  std::string bytes(kOpeningBytes, '\0');
  std::ifstream file(path, std::ios::binary);
  bytes.resize(file.read(bytes.data(), kOpeningBytes).gcount());
  return bytes;
}

bool IsText(std::string_view bytes) {
  return std::ranges::none_of(bytes, [](unsigned char byte) {
    return byte < ' ' && byte != '\x1B' && !std::isspace(byte);
  });
}

bool IsRead(const PathUse& use) { return use.option->access == PathAccess::kRead; }

std::string Label(const PathUse& use) {
  return use.option->positional ? use.option->Placeholder() : use.option->Flag();
}

template <typename... Reason>
[[noreturn]] void RefuseToWrite(const PathUse& output, const Reason&... reason) {
  Fail(GS_INVALID_ARGUMENT, output.path, ": ", Label(output), ' ', reason...,
       "; choose another path");
}

void RequireNamedOnce(const PathUse& output, const PathUses& others, bool exists) {
  for (const PathUse& other : others) {
    // Two options may share a folder that is yet to be made.
    const bool may_share = !exists && output.option->access == PathAccess::kUpdate &&
                           other.option->access == PathAccess::kUpdate;
    if (other.option == output.option || may_share ||
        Contains(output.option->may_replace, other.option->name) ||
        !IsSameFile(output.path, other.path)) {
      continue;
    }
    RefuseToWrite(output, "would replace ", IsRead(other) ? "an input" : "an output",
                  ", the file of ", Label(other));
  }
}

void RequireDisposableFile(const PathUse& output, const PathUses& others) {
  const std::string opening = OpeningOf(output.path);
  const Strings& own_openings = output.option->opens_with;
  const auto is_own = [&](const std::string& own) { return opening.starts_with(own); };
  if (opening.empty() || std::ranges::any_of(own_openings, is_own)) return;
  for (const PathUse& other : others) {
    if (IsRead(other) && LiesIn(output.path, other.path)) {
      RefuseToWrite(output, "would change the input ", other.path);
    }
  }
  if (!own_openings.empty() && !IsText(opening)) {
    RefuseToWrite(output, "writes text, and this file holds something else");
  }
}

void RequireDisposableFolder(const PathUse& output, const PathUses& others) {
  if (!output.option->opens_with.empty()) RefuseToWrite(output, "must name a regular file");
  for (const PathUse& other : others) {
    if (IsRead(other) && LiesIn(other.path, output.path)) {
      RefuseToWrite(output, "is a folder that holds the input ", other.path);
    }
  }
}

}  // namespace

PathUses PathsIn(const std::vector<Option>& schema, const Json& options) {
  PathUses uses;
  for (const Option& option : schema) {
    if (!option.NamesFile() || !options.contains(option.name)) continue;
    for (const Json& value : options.at(option.name)) {  // A lone value is its own range.
      // Among an inner step's words, a pending value has become this text too.
      if (const std::string path = PlainText(value); path != "null")
        uses.push_back({&option, path.substr(LabelLength(option, path))});
    }
  }
  return uses;
}

void RequireHarmless(const PathUses& written, const PathUses& others) {
  for (const PathUse& output : written) {
    if (IsRead(output)) continue;
    // A device or a pipe has no content to lose.
    const file_type type = TypeOfFile(output.path);
    if (type == file_type::regular || type == file_type::not_found) {
      RequireNamedOnce(output, others, type == file_type::regular);
    }
    if (output.option->access == PathAccess::kUpdate) continue;
    if (type == file_type::regular) RequireDisposableFile(output, others);
    if (type == file_type::directory) RequireDisposableFolder(output, others);
  }
}

}  // namespace gs::framework
