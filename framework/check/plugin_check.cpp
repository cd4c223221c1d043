// `plugins check`. None of the plugin's code runs in this process.
#include "check/plugin_check.hpp"

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <map>

#include "base/paths.hpp"
#include "check/examination.hpp"
#include "check/findings.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/io/files.hpp"
#include "registry/elf_file.hpp"

namespace gs::framework {
namespace {

// It holds a link to the file under test and heads the search path, so that the file wins.
class CheckFolder {
 public:
  explicit CheckFolder(const std::string& file)
      : path_(std::filesystem::temp_directory_path() / "gearshift-check-XXXXXX") {
    if (mkdtemp(path_.data()) == nullptr) {
      Fail(GS_IO_ERROR, "cannot make ", path_, ": ", std::strerror(errno), "; set TMPDIR");
    }
    path_ = CanonicalPath(path_);
    std::filesystem::create_symlink(file, path_ + "/plugin.so");
  }
  ~CheckFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  CheckFolder(const CheckFolder&) = delete;
  CheckFolder& operator=(const CheckFolder&) = delete;

  const std::string& path() const { return path_; }

 private:
  std::string path_;
};

std::map<std::string, Strings> SamplesByFeature(const Manifest& manifest, const Strings& given) {
  std::map<std::string, Strings> samples;
  for (const std::string& text : given) {
    const size_t sign = text.find('=');
    const Feature* named =
        sign != std::string::npos ? FindNamed(manifest.features, text.substr(0, sign)) : nullptr;
    Require(named != nullptr || manifest.features.size() == 1, "--sample ", text,
            ": write FEATURE=PATH, with one of ", Join(Collect(manifest.features, &Feature::name)));
    const std::string path =
        ResolvePath(named != nullptr ? text.substr(sign + 1) : text, WorkingFolder());
    std::error_code error;
    Require(std::filesystem::exists(path, error), "--sample: there is no ", path);
    samples[(named != nullptr ? *named : manifest.features[0]).name].push_back(path);
  }
  return samples;
}

Finding CheckExports(const std::string& path) {
  constexpr size_t kMaxShown = 4;
  std::optional<Strings> exports;
  if (const OwnedStatus damage{Guard([&] { exports = ReadExports(path); })}) {
    return {"", "exports", News::kFailed, damage->message};
  }
  if (!exports) return {"", "exports", News::kSkipped, "the file has no section headers"};
  if (!Contains(*exports, "gs_plugin_entry")) {
    return {"", "exports", News::kFailed,
            "it does not export gs_plugin_entry; define it after including gearshift/plugin.h"};
  }
  // Some linkers add the last five to every library.
  const Strings allowed = {"gs_plugin_entry", "_init", "_fini", "_edata", "_end", "__bss_start"};
  Strings extra = *exports;
  std::erase_if(extra, [&](const std::string& name) { return Contains(allowed, name); });
  if (extra.empty()) return {"", "exports", News::kPassed};
  const std::string more =
      extra.size() > kMaxShown ? StrCat(" and ", extra.size() - kMaxShown, " more") : "";
  extra.resize(std::min(extra.size(), kMaxShown));
  return {"", "exports", News::kFailed,
          StrCat("it exports ", Join(extra), more,
                 ", and should export gs_plugin_entry alone; make them static, or link with the "
                 "SDK's version script, as gearshift_add_plugin does")};
}

std::string WithNote(const std::string& note, const std::string& text) {
  return StrCat(note, note.empty() || text.empty() ? "" : ": ", text);
}

// The checks of one helper, which a crash or a hang cuts short.
Findings RunExamination(const Host& host, const HelperTask& task) {
  Findings findings;
  std::string note;
  bool under_way = false;
  const auto conclude = [&](News verdict, const std::string& text) {
    findings.back().verdict = verdict;
    findings.back().message = verdict == News::kSkipped ? text : WithNote(note, text);
    under_way = false;
  };
  const auto hear = [&](News news, const std::string& text) {
    if (news == News::kBegin) {
      findings.push_back({.check = text});
      note.clear();
      under_way = true;
    } else if (news == News::kNote) {
      note = text;
    } else if (news != News::kDone && under_way) {
      conclude(news, text);
    }
  };
  const std::optional<std::string> mishap = RunHelper(host, task, hear);
  if (mishap) {
    if (!under_way) hear(News::kBegin, "process");
    conclude(
        News::kFailed,
        StrCat("it ", *mishap, ", and should have returned; ",
               mishap->starts_with("hung")
                   ? "mend it, or give a longer --timeout"
                   : "install it again, or find the fault with `valgrind --trace-children=yes` "
                     "before this command"));
  } else if (under_way) {
    conclude(News::kPassed, "");
  }
  return findings;
}

void CheckCode(const Host& host, const PluginFile& file, const Json& options, Findings& findings) {
  auto samples = SamplesByFeature(file.manifest, options.value("sample", Strings()));
  const CheckFolder folder(file.path);
  const auto examine = [&](std::optional<size_t> feature, const std::string& name) {
    const Examination examination{file.path, feature, options.at("seed").get<uint64_t>(),
                                  StrCat(folder.path(), '/', feature.value_or(0)), samples[name]};
    const std::chrono::duration<double> time_limit(options.at("timeout").get<double>());
    return RunExamination(host, {kCheckRole, examination.ToWords(), {folder.path()}, time_limit});
  };

  const Findings life = examine(std::nullopt, "");
  findings.insert(findings.end(), life.begin(), life.end());
  if (life.empty() || life.back().check != "destroy") return;

  // A helper for each feature, so that one's crash hides nothing of the next.
  for (size_t i = 0; i < file.manifest.features.size(); ++i) {
    const std::string& name = file.manifest.features[i].name;
    for (Finding& finding : examine(i, name)) {
      if (Contains(life, finding)) continue;
      finding.feature = name;
      findings.push_back(std::move(finding));
    }
  }
}

}  // namespace

const Feature& CheckSchema() {
  static const Feature kSchema{
      .name = "plugins.check",
      .summary = "Test a plugin file against the rules of its interfaces, in a child process",
      .options = {{.name = "file",
                   .type = OptionType::kPath,
                   .help = "The plugin; what it needs comes from the search path",
                   .positional = true,
                   .required = true},
                  {.name = "sample",
                   .help =
                       "[FEATURE=]PATH: a case for model verify, a file that a load reader reads, "
                       "or a step's options as JSON",
                   .repeated = true},
                  {.name = "timeout",
                   .type = OptionType::kNumber,
                   .help = "Seconds without progress after which a check counts as hung",
                   .defaults = {"20"},
                   .minimum = 0.1,
                   .maximum = 86400},
                  {.name = "seed",
                   .type = OptionType::kInteger,
                   .help = "For the inputs that the suites make up",
                   .defaults = {"1"},
                   .minimum = 0}},
      .results = {{"file", "Its canonical path"},
                  {"passed", "Whether no check failed"},
                  {"complete", "Whether no check was skipped"},
                  {"checks",
                   "For each: feature, check, verdict (passed, failed or skipped) and "
                   "message"}}};
  return kSchema;
}

void CheckPlugin(const Host& host, const Json& options, Outcome& outcome) {
  const std::string path = CanonicalPath(PlainText(options.at("file")));
  Require(IsFile(path), path, ": there is no such file; give the path of a plugin's .so");
  Findings findings;
  PluginFile file;
  if (const OwnedStatus refusal{Guard([&] { file = PluginFile::Inspect(path); })}) {
    findings.push_back({"", "manifest", News::kFailed, refusal->message});
  } else {
    findings = {{"", "manifest", News::kPassed}, CheckExports(path)};
    CheckCode(host, file, options, findings);
  }
  Conclude(path, findings, outcome);
}

}  // namespace gs::framework
