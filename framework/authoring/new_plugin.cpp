// `plugins new`: copies a working plugin from sdk/template, and gives it another name.
#include "authoring/new_plugin.hpp"

#include <cctype>
#include <cstdlib>
#include <filesystem>
#include <map>

#include "base/paths.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"
#include "steps/table.hpp"

namespace gs::framework {
namespace {

namespace fs = std::filesystem;

struct Template {
  std::string kind;
  std::string language;
  std::string name;  // The plugin's own. Its files use this word for nothing else.
  Strings folders;
};

// Contents, by the path within the project.
using ProjectFiles = std::map<std::string, std::string>;

// A kind's first language is its default.
const std::vector<Template>& Templates() {
  static const std::vector<Template> kTemplates = {
      {"step", "c++", "starter", {"common", "step", "step-cpp"}},
      {"step", "c", "starter", {"common", "step", "step-c"}},
      {"operator", "c++", "soft_clip", {"common", "operator"}},
      {"load-reader", "c", "load_log", {"common", "load-reader"}},
      {"placement-policy", "c++", "dealer", {"common", "placement-policy"}},
      {"architecture", "c++", "late_norms", {"common", "architecture"}},
      {"backend", "c++", "toy", {"common", "backend"}}};
  return kTemplates;
}

Strings TemplateKinds() {
  Strings kinds = Collect(Templates(), &Template::kind);
  kinds.erase(std::unique(kinds.begin(), kinds.end()), kinds.end());
  return kinds;
}

const Template& ChooseTemplate(const std::string& kind, const std::string& language) {
  Strings languages;
  for (const Template& each : Templates()) {
    if (each.kind != kind) continue;
    if (language.empty() || language == each.language) return each;
    languages.push_back(each.language);
  }
  Fail(GS_UNSUPPORTED, "the template of the kind ", kind, " is in ", Join(languages), ", not in ",
       language, "; leave out --language");
}

std::string ReplaceAll(std::string text, std::string_view from, std::string_view to) {
  for (size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size()) {
    text.replace(at, from.size(), to);
  }
  return text;
}

ProjectFiles ReadTemplate(const Template& chosen, const std::string& prefix,
                          const std::string& name) {
  constexpr size_t kMaxBytes = 1 << 20;
  ProjectFiles files;
  for (const std::string& part : chosen.folders) {
    const fs::path folder = fs::path(prefix) / "share/gearshift/template" / part;
    if (!fs::is_directory(folder)) {
      Fail(GS_NOT_FOUND, folder.string(), " is missing; install Gearshift with its SDK");
    }
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
      // pip compiles every script that it installs.
      if (entry.is_directory() || entry.path().extension() == ".pyc") continue;
      const std::string content = ReadFile(entry.path(), kMaxBytes);
      files[entry.path().lexically_relative(folder)] = IsUtf8(content) && !Contains(content, '\0')
                                                           ? ReplaceAll(content, chosen.name, name)
                                                           : content;
    }
  }
  return files;
}

std::string LocalCmake(std::string prefix) {
  for (const char* special : {"\\", "\"", "$"}) {
    prefix = ReplaceAll(prefix, special, StrCat('\\', special));
  }
  return StrCat("# Where Gearshift is on this machine. CMAKE_PREFIX_PATH takes precedence.\n",
                "set(GEARSHIFT_HINT \"", prefix, "\")\n");
}

// The name stands unquoted in CMake, JSON, YAML and C strings, and is that of a file.
void RequirePluginName(const std::string& name, const Strings& own_commands) {
  constexpr size_t kMaxLength = 64;
  Require(
      IsName(name, "-") && name[0] != '_' && name == Lowercase(name) && name.size() <= kMaxLength,
      Quote(name), " cannot name a plugin: use a small letter, and then small letters, digits, ",
      "_ and -, up to ", kMaxLength, " in all");
  const Strings groups =
      Collect(own_commands, [](const auto& each) { return Split(each, ' ')[0]; });
  Require(name != "help" && !Contains(groups, name), "`gearshift ", name,
          "` is a command of its own; choose another name");
}

// A plugin that shadows an installed one is rarely meant.
void RequireUnclaimed(const Catalog& catalog, const std::string& prefix, const Manifest& manifest) {
  for (const PluginFile* other : catalog.Plugins()) {
    if (!other->path.starts_with(prefix + "/lib/gearshift/")) continue;
    Require(other->manifest.name != manifest.name, other->path, " is already the plugin ",
            manifest.name, "; choose another name");
    for (const Feature& feature : manifest.features) {
      Require(FindNamed(other->manifest.features, feature.name) == nullptr, other->path,
              " already offers ", feature.name, "; choose another name");
    }
  }
}

// Hidden files, such as a new repository's, may be there already. A failure takes its files back.
void WriteProject(const std::string& folder, const ProjectFiles& files) {
  std::error_code ignored;
  const auto is_taken = [&](const std::string& path) {
    return fs::exists(fs::symlink_status(path, ignored));
  };
  constexpr const char* kAdvice = "; give a new or an empty folder";
  Require(!is_taken(folder) || ListFolder(folder).empty(), folder, " is not empty", kAdvice);
  for (const auto& [path, content] : files) {
    Require(!is_taken(StrCat(folder, '/', path)), folder, " already has ", path, kAdvice);
  }
  try {
    for (const auto& [path, content] : files) {
      const fs::path target = fs::path(folder) / path;
      MakeFolder(target.parent_path());
      ReplaceFile(target, {content});
    }
  } catch (const Error&) {
    for (const auto& [path, content] : files) {
      fs::remove_all(folder / *fs::path(path).begin(), ignored);
    }
    throw;
  }
}

// A path as it is typed into a shell, from the working folder where that is shorter.
std::string ShellPath(const fs::path& path) {
  std::string word = path.lexically_relative(WorkingFolder());
  if (word.starts_with("..")) word = path;
  if (word.starts_with('-')) word.insert(0, "./");
  const bool is_plain = std::ranges::all_of(word, [](unsigned char letter) {
    return std::isalnum(letter) != 0 || Contains(std::string_view("/._-+"), letter);
  });
  return is_plain ? word : StrCat('\'', ReplaceAll(word, "'", "'\\''"), '\'');
}

// The bare name, if the shell would find some gearshift by it.
std::string ShellProgram(const std::string& executable) {
  const char* search = std::getenv("PATH");
  for (const std::string& folder : Split(search != nullptr ? search : "", ':')) {
    if (IsFile(folder + "/gearshift")) return "gearshift";
  }
  const std::string word = ShellPath(executable);
  return Contains(word, '/') ? word : "./" + word;
}

Strings NextCommands(const std::string& executable, const fs::path& folder,
                     const std::string& name) {
  const std::string gearshift = ShellProgram(executable);
  const std::string library = ShellPath(folder / "build" / (name + ".so"));
  return {
      StrCat("make -C ", ShellPath(folder), " test"), StrCat(gearshift, " plugins check ", library),
      StrCat("install -D -t my-plugins ", library),
      StrCat(gearshift, " run ", ShellPath(folder / "pipeline.yaml"), " --plugin-path my-plugins")};
}

const Feature& NewPluginSchema() {
  static const Feature kSchema{
      .name = "plugins.new",
      .summary = "Write the project of a new plugin, with a test and a pipeline",
      .options = {{.name = "name",
                   .help = "The plugin's name: small letters, digits, _ and -",
                   .positional = true,
                   .required = true},
                  {.name = "dir",
                   .type = OptionType::kPath,
                   .help = "A new or an empty folder",
                   .positional = true,
                   .required = true},
                  {.name = "kind",
                   .help = "What the plugin offers; a step is NAME.hello",
                   .defaults = {"step"},
                   .choices = TemplateKinds()},
                  {.name = "language",
                   .help = "A step can be in either, and is in c++ unless given",
                   .choices = {"c", "c++"}}},
      .results = {{"folder", "The project's folder"},
                  {"files", "The files written into it"},
                  {"features", "The features that the plugin offers"},
                  {"commands", "Shell commands that build, check, drop in and use the plugin"}}};
  return kSchema;
}

void NewPlugin(const Host& host, const Strings& own_commands, const Json& options,
               Outcome& outcome) {
  const std::string name = PlainText(options.at("name"));
  const std::string folder = PlainText(options.at("dir"));
  const std::string& executable = host.settings().executable_path;
  const std::string prefix = ResolvePath("..", FolderOf(executable));
  RequirePluginName(name, own_commands);

  const Template& chosen =
      ChooseTemplate(PlainText(options.at("kind")), options.value("language", ""));
  ProjectFiles files = ReadTemplate(chosen, prefix, name);
  files["local.cmake"] = LocalCmake(prefix);
  const Manifest manifest = Manifest::Parse(files["manifest.json"]);
  RequireUnclaimed(host.catalog(), prefix, manifest);
  WriteProject(folder, files);

  const Strings features = Collect(manifest.features, &Feature::name);
  const Strings commands = NextCommands(executable, folder, name);
  outcome.result = {{"folder", folder},
                    {"files", Collect(files, &ProjectFiles::value_type::first)},
                    {"features", features},
                    {"commands", commands}};
  outcome.summary = StrCat("Wrote ", folder, ", which offers ", Join(features, " and "),
                           ".\nTo build and test it, check it, drop it in and use it:\n",
                           Indent(Join(commands, "\n")));
}

}  // namespace

Command NewPluginCommand(const Host& host, const Strings& own_commands) {
  return {"plugins new", &NewPluginSchema(),
          [&host, own_commands](const Json& options, Outcome& outcome) {
            NewPlugin(host, own_commands, options, outcome);
          }};
}

}  // namespace gs::framework
