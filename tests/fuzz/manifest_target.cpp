// A plugin's file, from its ELF header to its manifest; or a manifest alone.
#include "fuzz/files.hpp"
#include "fuzz/harness.hpp"
#include "registry/plugin_file.hpp"

namespace gs::fuzz {
namespace {

void ReadPlugin(std::string_view input) {
  if (input.starts_with('{')) {
    framework::Manifest::Parse(input);
  } else {
    framework::PluginFile::Inspect(WriteFiles({{"plugin.so", input}}) + "/plugin.so");
  }
}

const Target kManifestTarget(ReadPlugin);

}  // namespace
}  // namespace gs::fuzz
