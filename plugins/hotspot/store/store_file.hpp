// Stores as files: telling one from other files, and changing one all at once or not at all.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "store/store.hpp"

namespace gs::hotspot {

// True for a store of any format version.
bool IsStore(const std::string& path);

// Fails unless the path is free, an empty file, or a store that this version can change.
void CheckStorePath(const std::string& path);

std::unique_ptr<Store> OpenStoreToRead(Host host, const std::string& path);

// It vanishes with the object, or with the process.
std::unique_ptr<Store> MakeTemporaryStore();

// Waits for other processes as long as they take. A new store appears only once the change is in
// it; if another process makes it first, change is called again, on that one.
void ChangeStore(Host host, const std::string& path, const std::function<void(Store&)>& change);

}  // namespace gs::hotspot
