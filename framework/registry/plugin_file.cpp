// A library that this process could load, judged from the outside.
#include "registry/plugin_file.hpp"

#include <dlfcn.h>

#include <fstream>

#include "gearshift/cpp/error.hpp"

namespace gs::framework {
namespace {

// Linux's own names for them, which need no table for each architecture.
Strings ReadCpuFlags() {
  std::ifstream cpu_info("/proc/cpuinfo");
  for (std::string line; std::getline(cpu_info, line);) {
    if (line.starts_with("flags") || line.starts_with("Features")) return Split(line, ' ');
  }
  return {};
}

void CheckCpuNeeds(const Manifest& manifest) {
  for (const std::string& flag : manifest.cpu) {
    static const Strings kCpuFlags = ReadCpuFlags();
    Require(Contains(kCpuFlags, flag), "it needs the CPU feature ", Quote(flag),
            ", which this machine lacks; install a build for this CPU");
  }
}

// These runtimes end the process unless they were there when it started.
void CheckSanitizerNeeds(const Manifest& manifest, const ElfContents& contents) {
  constexpr std::pair<const char*, const char*> kRuntimes[] = {
      {"address", "__asan_init"}, {"thread", "__tsan_init"}, {"memory", "__msan_init"}};
  for (const auto& [sanitizer, symbol] : kRuntimes) {
    if (!Contains(manifest.sanitizers, sanitizer) && !contents.Names(symbol)) continue;
    Require(dlsym(RTLD_DEFAULT, symbol) != nullptr, "it was built with the ", sanitizer,
            " sanitizer, and this program was not; build both the same way");
  }
}

Manifest ParseOrAdvise(const std::string& text) {
  try {
    return Manifest::Parse(text);
  } catch (const Error& error) {
    RequireSupport(error.code() != GS_UNSUPPORTED, error.what(), "; rebuild it with this SDK");
    Fail(error.code(), "its manifest needs mending: ", error.what());
  }
}

}  // namespace

PluginFile PluginFile::Inspect(const std::string& path, const ElfContents& contents) {
  Manifest manifest = ParseOrAdvise(contents.manifest);
  CheckCpuNeeds(manifest);
  CheckSanitizerNeeds(manifest, contents);
  return {path, contents.manifest, std::move(manifest)};
}

}  // namespace gs::framework
