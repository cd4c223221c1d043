// Reads a small text file however an editor saved it.
#include "gearshift/io/text_file.hpp"
#include "gearshift/cpp/byte_order_mark.hpp"

#include <iconv.h>

#include <cerrno>
#include <cstdint>
#include <cstring>
#include <fstream>

#include "gearshift/cpp/error.hpp"

namespace gs {
namespace {

std::string ReadBytes(const std::string& path, size_t max_bytes) {
  constexpr std::streamsize kPieceBytes = 1 << 16;
  std::string piece(kPieceBytes, '\0');
  std::string bytes;
  std::ifstream file(path, std::ios::binary);
  while (file && bytes.size() <= max_bytes) {
    bytes.append(piece, 0, static_cast<size_t>(file.read(piece.data(), kPieceBytes).gcount()));
  }
  if (!file.is_open() || file.bad()) {
    Fail(errno == ENOENT ? GS_NOT_FOUND : GS_INVALID_ARGUMENT, std::strerror(errno));
  }
  Require(bytes.size() <= max_bytes, "the file is larger than the limit of ", max_bytes, " bytes");
  return bytes;
}

std::string WithPlainLineEnds(std::string_view text) {
  std::string plain;
  for (size_t i = 0; i < text.size(); ++i) {
    if (text.substr(i, 2) != "\r\n") plain += text[i] == '\r' ? '\n' : text[i];
  }
  return plain;
}

}  // namespace

std::string Utf16ToUtf8(std::string bytes) {
  const iconv_t converter = iconv_open("UTF-8", "UTF-16");
  RequireSupport(reinterpret_cast<intptr_t>(converter) != -1, "save the file as UTF-8");
  std::string text(bytes.size() * 2, '\0');
  char* from = bytes.data();
  char* to = text.data();
  size_t unread = bytes.size();
  size_t unused = text.size();
  iconv(converter, &from, &unread, &to, &unused);
  iconv_close(converter);
  Require(unread == 0, "the file is damaged UTF-16; save it as UTF-8");
  text.resize(text.size() - unused);
  return text;
}

std::string ReadTextFile(const std::string& path, size_t max_bytes, LastLine last_line) {
  std::string text = ReadBytes(path, max_bytes);
  if (HasUtf16Mark(text)) text = Utf16ToUtf8(text);
  Require(text.find('\0') == std::string::npos,
          "the file holds zero bytes, so it is not text; save it as UTF-8");
  text = WithPlainLineEnds(WithoutUtf8Mark(text));
  if (last_line == LastLine::kEnded && !text.ends_with('\n')) text += '\n';
  return text;
}

}  // namespace gs
