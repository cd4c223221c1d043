#include "device/kernel_text.hpp"

#include <algorithm>
#include <ranges>

#include "gearshift/cpp/error.hpp"

namespace gs::gpu {
namespace {

constexpr std::string_view kBlanks = " \n";

std::string_view WithoutBlanks(std::string_view text) {
  text.remove_prefix(std::min(text.find_first_not_of(kBlanks), text.size()));
  return text.substr(0, text.find_last_not_of(kBlanks) + 1);
}

std::string_view LastWord(std::string_view text) {
  text = WithoutBlanks(text);
  return text.substr(text.find_last_of(" \n*") + 1);
}

std::vector<std::string_view> Pieces(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (const auto piece : std::views::split(text, separator)) {
    pieces.emplace_back(piece.begin(), piece.end());
  }
  return pieces;
}

// The preprocessor decides which inclusion of a file is the first, since one may lie in an #if.
void AppendFile(std::string_view path, std::string& source) {
  const std::span<const KernelFile> files = KernelFiles();
  const auto file = std::ranges::find(files, path, &KernelFile::path);
  if (file == files.end()) Fail(GS_INTERNAL, "there is no file kernels/", path);
  std::string guard = StrCat("INCLUDED_", path);
  std::ranges::replace_if(guard, [](char c) { return c == '/' || c == '.' || c == '-'; }, '_');
  source += StrCat("#ifndef ", guard, "\n#define ", guard, "\n#line 1 \"", path, "\"\n");

  constexpr std::string_view kInclude = "#include \"";
  size_t next_line = 1;
  for (const std::string_view line : Pieces(file->text, '\n')) {
    ++next_line;
    if (line.starts_with(kInclude)) {
      AppendFile(Pieces(line, '"').at(1), source);
      source += StrCat("#line ", next_line, " \"", path, "\"\n");
    } else {
      source += StrCat(line, '\n');
    }
  }
  source += "#endif\n";
}

Parameter::Kind KindOfParameter(std::string_view type) {
  using Kind = Parameter::Kind;
  if (type.find('*') != std::string_view::npos) return Kind::kPointer;
  const std::string_view word = LastWord(type);
  if (word == "int") return Kind::kInt;
  if (word == "uint") return Kind::kUint;
  if (word == "long") return Kind::kLong;
  if (word == "ulong") return Kind::kUlong;
  return word == "float" ? Kind::kFloat : Kind::kStruct;
}

// From KERNEL up to the closing brace. Every line keeps its number.
KernelText Rewritten(std::string_view definition, bool for_cuda) {
  const size_t open = definition.find('(') + 1;
  const size_t body = definition.find('{', open) + 1;
  const size_t close = definition.rfind(')', body);
  KernelText text{std::string(definition.substr(0, open)), {}};
  std::string first_statements;
  for (const std::string_view declaration : Pieces(definition.substr(open, close - open), ',')) {
    const std::string_view name = LastWord(declaration);
    const std::string_view type = WithoutBlanks(declaration.substr(0, declaration.rfind(name)));
    text.source += StrCat(text.parameters.empty() ? "" : ",", declaration);
    text.parameters.push_back({KindOfParameter(type), std::string(name)});
    if (for_cuda || text.parameters.back().kind != Parameter::Kind::kPointer) continue;
    text.source += StrCat(", ulong ", name, "_block_offset");
    first_statements += StrCat(' ', name, " = (", type.substr(0, type.rfind('*') + 1),
                               ")((GLOBAL char*)", name, " + ", name, "_block_offset);");
  }
  if (for_cuda && definition.find("AwaitInputs") == std::string_view::npos) {
    first_statements = " AwaitInputs(); LetNextKernelStart();";
  }
  text.source +=
      StrCat(definition.substr(close, body - close), first_statements, definition.substr(body));
  return text;
}

}  // namespace

KernelText TextOfKernel(std::string_view file, std::string_view kernel, bool for_cuda) {
  std::string whole;
  AppendFile("prelude.cl", whole);
  AppendFile(file, whole);

  KernelText text;
  std::string_view rest = whole;
  for (size_t begin = 0; (begin = rest.find("\nKERNEL ")) != std::string_view::npos;) {
    const size_t end = rest.find("\n}", begin);
    if (end == std::string_view::npos) Fail(GS_INTERNAL, "a kernel's last brace starts no line");
    const std::string_view definition = rest.substr(begin, end + 2 - begin);
    text.source += rest.substr(0, begin);
    rest.remove_prefix(end + 2);
    if (LastWord(definition.substr(0, definition.find('('))) == kernel) {
      KernelText rewritten = Rewritten(definition, for_cuda);
      text.source += rewritten.source;
      text.parameters = std::move(rewritten.parameters);
    } else {
      text.source.append(static_cast<size_t>(std::ranges::count(definition, '\n')), '\n');
    }
  }
  if (text.parameters.empty()) Fail(GS_INTERNAL, "the file has no such kernel");
  text.source += rest;
  return text;
}

}  // namespace gs::gpu
