// Looks inside a shared library without running any of it.
#include "registry/elf_file.hpp"

#include <elf.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>
#include <utility>
#include <vector>

#include "gearshift/cpp/error.hpp"
#include "gearshift/plugin.h"

// The linker's name for the ELF header of the binary that holds this code.
extern "C" const Elf64_Ehdr __ehdr_start;  // NOLINT(bugprone-reserved-identifier)

namespace gs::framework {
namespace {

constexpr uint64_t kMaxNoteBytes = 1 << 20;
constexpr uint64_t kMaxTableBytes = 16 << 20;

void RequireIntact(bool condition, std::string_view fault) {
  Require(condition, "it is damaged (", fault, "); install it again");
}

// Opening a pipe does not wait for a writer.
class Descriptor {
 public:
  explicit Descriptor(const std::string& path)
      : number_(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY)) {}
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;

  int number() const { return number_; }

 private:
  int number_;
};

// Reads with bounds checks. A mapping would fault if the file shrank meanwhile.
class BinaryFile {
 public:
  explicit BinaryFile(const std::string& path) : file_(path) {
    struct stat status{};
    if (file_.number() < 0 || fstat(file_.number(), &status) != 0) {
      Fail(GS_IO_ERROR, "it cannot be read (", std::strerror(errno), "); ",
           errno == EACCES ? "check its permissions" : "mend or remove it");
    }
    Require(S_ISREG(status.st_mode), "it is not a regular file; remove it from the plugin folder");
    size_ = static_cast<uint64_t>(status.st_size);
    ReadFromFile(0, std::min<uint64_t>(size_, head_.size()), head_.data());
  }

  uint64_t size() const { return size_; }

  void RequireInside(uint64_t offset, uint64_t bytes) const {
    Require(offset <= size_ && bytes <= size_ - offset, "it is truncated (it has ", size_,
            " bytes, and refers to ", bytes, " at offset ", offset, "); install it again");
  }

  template <typename T>
  std::vector<T> Read(uint64_t offset, uint64_t count) {
    RequireInside(offset, count * sizeof(T));
    std::vector<T> items(count);
    ReadInto(offset, count * sizeof(T), items.data());
    return items;
  }

  std::string ReadText(uint64_t offset, uint64_t bytes) {
    RequireInside(offset, bytes);
    std::string text(bytes, '\0');
    ReadInto(offset, bytes, text.data());
    return text;
  }

 private:
  void ReadInto(uint64_t offset, uint64_t bytes, void* to) const {
    if (offset + bytes > head_.size()) return ReadFromFile(offset, bytes, to);
    std::copy_n(head_.data() + offset, bytes, static_cast<char*>(to));
  }

  void ReadFromFile(uint64_t offset, uint64_t bytes, void* to) const {
    const ssize_t count = pread(file_.number(), to, bytes, static_cast<off_t>(offset));
    RequireIntact(std::cmp_equal(count, bytes), "reading failed");
  }

  std::array<char, 4096> head_;  // Most of what is wanted lies here, and each read has a cost.
  Descriptor file_;
  uint64_t size_ = 0;
};

std::string MachineName(Elf64_Half machine) {
  switch (machine) {
    case EM_X86_64: return "x86-64";
    case EM_AARCH64: return "AArch64";
    case EM_RISCV: return "RISC-V";
    case EM_PPC64: return "PowerPC64";
    default: return StrCat("ELF machine ", machine);
  }
}

Elf64_Ehdr ReadElfHeader(BinaryFile& file) {
  const std::string magic = file.ReadText(0, std::min<uint64_t>(SELFMAG, file.size()));
  Require(std::string_view(ELFMAG).starts_with(magic),
          "it is not an ELF library; remove it, or build the plugin for Linux");
  const Elf64_Ehdr header = file.Read<Elf64_Ehdr>(0, 1)[0];
  const Elf64_Ehdr& own = __ehdr_start;
  const std::string machine = MachineName(own.e_machine);
  Require(header.e_ident[EI_CLASS] == own.e_ident[EI_CLASS] &&
              header.e_ident[EI_DATA] == own.e_ident[EI_DATA],
          "it was built for another word size or byte order; rebuild it for ", machine);
  Require(header.e_machine == own.e_machine, "it was built for ", MachineName(header.e_machine),
          "; rebuild it for ", machine);
  Require(header.e_type == ET_DYN, "it is not a shared library; link it with -shared");
  RequireIntact(header.e_phentsize == sizeof(Elf64_Phdr) &&
                    (header.e_shnum == 0 || header.e_shentsize == sizeof(Elf64_Shdr)),
                "its header gives wrong sizes");
  return header;
}

std::optional<std::string> FindManifestNote(std::string_view notes, uint64_t alignment) {
  constexpr std::string_view kOwner(GS_NOTE_OWNER, sizeof(GS_NOTE_OWNER));
  const auto padded = [alignment](uint64_t n) { return (n + alignment - 1) & ~(alignment - 1); };
  while (notes.size() >= sizeof(Elf64_Nhdr)) {
    Elf64_Nhdr note;
    std::memcpy(&note, notes.data(), sizeof(note));
    const uint64_t start = padded(sizeof(note) + note.n_namesz);
    RequireIntact(start + note.n_descsz <= notes.size(), "a note overruns its segment");
    if (note.n_type == GS_NOTE_MANIFEST && notes.substr(sizeof(note), note.n_namesz) == kOwner) {
      const std::string_view text = notes.substr(start, note.n_descsz);
      return std::string(text.substr(0, text.find('\0')));
    }
    notes.remove_prefix(std::min<uint64_t>(notes.size(), padded(start + note.n_descsz)));
  }
  return std::nullopt;
}

std::string ReadManifestNote(BinaryFile& file, const std::vector<Elf64_Phdr>& segments) {
  for (const Elf64_Phdr& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    Require(segment.p_filesz <= kMaxNoteBytes, "its notes pass 1 MiB; shorten the manifest");
    const std::string notes = file.ReadText(segment.p_offset, segment.p_filesz);
    if (auto manifest = FindManifestNote(notes, segment.p_align == 8 ? 8 : 4)) return *manifest;
  }
  Fail(GS_INVALID_ARGUMENT,
       "it has no Gearshift manifest; remove it from the plugin folder, or add GS_MANIFEST");
}

struct DynamicSymbols {
  Elf64_Shdr section{};
  std::string names;
};

DynamicSymbols FindDynamicSymbols(BinaryFile& file, const Elf64_Ehdr& header) {
  if (header.e_shnum == 0) return {};
  const auto sections = file.Read<Elf64_Shdr>(header.e_shoff, header.e_shnum);
  const auto is_name_table = [&](size_t index) {
    return index < sections.size() && sections[index].sh_type == SHT_STRTAB;
  };
  // The section headers come last, so this finds a copy that got its length but not its end.
  RequireIntact(is_name_table(header.e_shstrndx), "its section headers are blank");
  const auto symbols = std::ranges::find(sections, Elf64_Word{SHT_DYNSYM}, &Elf64_Shdr::sh_type);
  RequireIntact(symbols != sections.end() && is_name_table(symbols->sh_link), "it has no symbols");
  const Elf64_Shdr& names = sections[symbols->sh_link];
  return {*symbols, file.ReadText(names.sh_offset, std::min(names.sh_size, kMaxTableBytes))};
}

}  // namespace

ElfContents ReadElfFile(const std::string& path) {
  BinaryFile file(path);
  const Elf64_Ehdr header = ReadElfHeader(file);
  const auto segments = file.Read<Elf64_Phdr>(header.e_phoff, header.e_phnum);
  for (const Elf64_Phdr& segment : segments) file.RequireInside(segment.p_offset, segment.p_filesz);
  std::string dynamic_names = FindDynamicSymbols(file, header).names;
  return {ReadManifestNote(file, segments), std::move(dynamic_names)};
}

std::string PeekAtManifest(const std::string& path) {
  try {
    BinaryFile file(path);
    const Elf64_Ehdr header = ReadElfHeader(file);
    return ReadManifestNote(file, file.Read<Elf64_Phdr>(header.e_phoff, header.e_phnum));
  } catch (const Error&) {
    return "";
  }
}

std::optional<std::vector<std::string>> ReadExports(const std::string& path) {
  BinaryFile file(path);
  const auto [section, names] = FindDynamicSymbols(file, ReadElfHeader(file));
  if (names.empty()) return std::nullopt;
  const uint64_t count = std::min(section.sh_size, kMaxTableBytes) / sizeof(Elf64_Sym);
  std::vector<std::string> exports;
  for (const Elf64_Sym& symbol : file.Read<Elf64_Sym>(section.sh_offset, count)) {
    // An absolute symbol names a version.
    if (symbol.st_shndx == SHN_UNDEF || symbol.st_shndx == SHN_ABS) continue;
    if (ELF64_ST_BIND(symbol.st_info) == STB_LOCAL) continue;
    RequireIntact(symbol.st_name < names.size(), "a symbol has no name");
    exports.emplace_back(&names[symbol.st_name]);
  }
  return exports;
}

}  // namespace gs::framework
