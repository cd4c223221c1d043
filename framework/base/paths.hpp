// Paths as strings of bytes, which need not be UTF-8.
#pragma once

#include <string>

namespace gs::framework {

std::string WorkingFolder();

// Follows symbolic links as far as the path exists.
std::string CanonicalPath(const std::string& path);

// Of the folder in which a file's name stands, even if that name is a link.
std::string CanonicalFolderOf(const std::string& file);

// Makes path absolute, starting at a canonical folder, and keeps the names of symbolic links.
std::string ResolvePath(const std::string& path, const std::string& folder);

}  // namespace gs::framework
