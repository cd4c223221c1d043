// Which of a repository's files a checkpoint needs.
#pragma once

#include <map>
#include <string>
#include <vector>

namespace gs::checkpoint {

// The size of each file, by its path within the repository.
using Listing = std::map<std::string, size_t>;

// Adds one page of the hub's answer to .../tree/COMMIT.
void AddPage(const std::string& json, Listing& listing);

// The files of a GGUF model. Empty if the repository is to be read as a folder.
std::vector<std::string> GgufFiles(const Listing& listing, const std::string& tag);

// The configuration and the tokenizer.
std::vector<std::string> SmallFiles(const Listing& listing);

// `folder` holds the small files.
std::vector<std::string> WeightFiles(const Listing& listing, const std::string& folder);

}  // namespace gs::checkpoint
