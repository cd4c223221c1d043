// A checkpoint's tensors, under the names that an architecture uses.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "files/checkpoint.hpp"

namespace gs::checkpoint {

class NamedTensors {
 public:
  explicit NamedTensors(const Checkpoint& checkpoint);

  void Rename(const std::string& from, const std::string& to);
  void Ignore(const std::string& prefix) { ignored_.push_back(prefix); }

  // Adds the tensors of a folder within the checkpoint, as "FOLDER/NAME".
  void AddFolder(const std::string& folder);

  bool Has(const std::string& name) const { return places_.contains(name); }
  Weight Get(const std::string& name, const Shape& shape) const;

  void RequireAllUsed() const;

 private:
  struct Place {
    const Checkpoint* checkpoint;
    std::string stored_name;
  };

  void Add(const std::string& name, const Place& place);

  const Checkpoint& checkpoint_;
  std::vector<std::unique_ptr<Checkpoint>> folders_;
  std::map<std::string, Place> places_;
  std::vector<std::string> ignored_;
};

}  // namespace gs::checkpoint
