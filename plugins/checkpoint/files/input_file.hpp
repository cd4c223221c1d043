// A file of a checkpoint. A load reads it through lowering, which notices if it changes.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <span>
#include <string>

namespace gs::checkpoint {

// Thread-safe.
struct InputFile {
  std::string path;
  size_t size = 0;
  std::function<void(size_t offset, std::span<std::byte> out)> read;
};

using FilePtr = std::shared_ptr<const InputFile>;
using FileOpener = std::function<FilePtr(const std::string& path)>;

// For a look at its header.
FilePtr OpenPlainFile(const std::string& path);

// For a name that was read from a file or a server: it is relative, and never leads up.
void RequireInsideFolder(const std::string& name);

// Refuses the few lines that a clone without Git LFS has in place of a large file.
void RequireNoLfsPointer(const InputFile& file);

}  // namespace gs::checkpoint
