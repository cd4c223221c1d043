// What the names of GGUF files tell.
#pragma once

#include <string>
#include <vector>

namespace gs::checkpoint {

// All the files of the set that this name belongs to, such as a-00001-of-00002.gguf and the second.
std::vector<std::string> GgufShards(const std::string& path);

// The names that stand for a model: first shards, and no projector of images.
std::vector<std::string> GgufModelsAmong(const std::vector<std::string>& names);

// The one whose name is `tag`, or ends in it, such as Q4_K_M. Without a tag there must be only one.
std::string ChooseGguf(const std::vector<std::string>& models, const std::string& tag,
                       const char* advice);

}  // namespace gs::checkpoint
