// A lock file: the plugins that a pipeline may load, each known by the SHA-256 of its file.
#pragma once

#include <string>
#include <vector>

#include "registry/plugin_file.hpp"

namespace gs::framework {

// Where `run` looks for a pipeline's lock.
inline std::string LockBeside(const std::string& pipeline) { return pipeline + ".lock"; }

// As sha256sum prints it.
std::string Sha256OfFile(const std::string& path);

struct LockedPlugin {
  auto operator<=>(const LockedPlugin&) const = default;

  std::string name;
  std::string version;
  std::string file;  // Without its folder, so that the installation may move.
  std::string sha256;
};

struct Lock {
  static Lock Read(const std::string& path);
  static Lock Of(const std::vector<const PluginFile*>& files, const std::string& pipeline,
                 const std::string& path);

  nlohmann::ordered_json ToJson() const;
  void Write() const;

  bool Has(const std::string& sha256) const;

  // The end of a message: the command that writes this lock anew.
  std::string HowToRenew() const;

  std::string path;      // Absolute.
  std::string pipeline;  // Absolute; the file has it relative to its own folder.
  std::vector<LockedPlugin> plugins;
};

}  // namespace gs::framework
