// A lock file: the plugins that a pipeline may load. docs/guide/deployment.md has the JSON.
#include "registry/lock.hpp"

#include <sha2.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

#include "base/fields.hpp"
#include "base/paths.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/io/text_file.hpp"

namespace gs::framework {
namespace {

constexpr int kLockVersion = 1;
constexpr size_t kMaxLockBytes = 1 << 20;
constexpr size_t kSha256Digits = SHA256_DIGEST_STRING_LENGTH - 1;

LockedPlugin ReadLockedPlugin(const Json& json) {
  const Fields fields(json, {"name", "version", "file", "sha256"});
  LockedPlugin plugin{fields.RequiredText("name"), fields.RequiredText("version"),
                      fields.RequiredText("file"), Lowercase(fields.RequiredText("sha256"))};
  Require(plugin.sha256.size() == kSha256Digits &&
              plugin.sha256.find_first_not_of("0123456789abcdef") == std::string::npos,
          "\"sha256\" must be ", kSha256Digits, " hexadecimal digits");
  return plugin;
}

Lock ParseLock(const std::string& text, const std::string& path) {
  const Json json = ParseJson(text);
  // First, since another version may have another form.
  const Json version = Fields(json, {})["version"];
  Require(version.is_number(), "\"version\" must be a number");
  RequireSupport(version == kLockVersion, "this release reads version ", kLockVersion, ", not ",
                 PlainText(version));
  const Fields fields(json, {"version", "pipeline", "plugins"});
  Lock lock{path, ResolvePath(fields.RequiredText("pipeline"), CanonicalFolderOf(path)),
            fields.List("plugins", ReadLockedPlugin)};
  Require(!lock.plugins.empty(), "\"plugins\" is missing");
  return lock;
}

std::string InCanonicalFolder(const std::string& file) {
  return ResolvePath(BaseName(file), CanonicalFolderOf(file));
}

std::string ShellWord(const std::string& text) {
  if (IsName("_" + text, "/.-+")) return text;
  return StrCat('\'', Join(Split(text, '\''), R"('\'')"), '\'');
}

}  // namespace

std::string Sha256OfFile(const std::string& path) {
  char digits[SHA256_DIGEST_STRING_LENGTH];
  if (SHA256File(path.c_str(), digits) == nullptr) {
    Fail(GS_IO_ERROR, path, ": cannot read the file: ", std::strerror(errno));
  }
  return digits;
}

Lock Lock::Read(const std::string& path) {
  try {
    return ParseLock(ReadTextFile(path, kMaxLockBytes), InCanonicalFolder(path));
  } catch (const Error& error) {
    Fail(error.code(), path, ": ", error.what(),
         "\n  `gearshift plugins lock PIPELINE` writes a new lock");
  }
}

Lock Lock::Of(const std::vector<const PluginFile*>& files, const std::string& pipeline,
              const std::string& path) {
  Lock lock{InCanonicalFolder(path), InCanonicalFolder(pipeline)};
  lock.plugins.reserve(files.size());
  for (const PluginFile* file : files) {
    lock.plugins.push_back({file->manifest.name, file->manifest.version, BaseName(file->path),
                            Sha256OfFile(file->path)});
  }
  std::ranges::sort(lock.plugins);
  return lock;
}

Json Lock::ToJson() const {
  Json json = {{"version", kLockVersion},
               {"pipeline", std::filesystem::path(pipeline).lexically_relative(FolderOf(path))}};
  for (const auto& [name, version, file, sha256] : plugins) {
    json["plugins"].push_back(
        {{"name", name}, {"version", version}, {"file", file}, {"sha256", sha256}});
  }
  return json;
}

void Lock::Write() const { ReplaceFile(path, {DumpJson(ToJson(), 2), "\n"}); }

bool Lock::Has(const std::string& sha256) const {
  return std::ranges::find(plugins, sha256, &LockedPlugin::sha256) != plugins.end();
}

std::string Lock::HowToRenew() const {
  const std::string output = path == LockBeside(pipeline) ? "" : " --output " + ShellWord(path);
  return StrCat("\n  to renew the lock, with any --plugin-path, --pin and --set of the run: ",
                "gearshift plugins lock ", ShellWord(pipeline), output);
}

}  // namespace gs::framework
