// --json-file. It is written last, so it must be kept apart from every step's files until then.
#pragma once

#include <atomic>

#include "registry/manifest.hpp"
#include "steps/path_guard.hpp"

namespace gs::framework {

class ResultFiles {
 public:
  // An earlier result of the command is known by its first key.
  ResultFiles(const Strings& paths, const Feature& command);
  ResultFiles(const ResultFiles&) = delete;
  ResultFiles& operator=(const ResultFiles&) = delete;

  // Throws if writing would harm one of these, and then Write does nothing.
  void Spare(const PathUses& others);

  void Write(const Json& result) const;

 private:
  Option option_;
  PathUses files_;
  std::atomic<bool> is_harmful_ = false;
};

}  // namespace gs::framework
