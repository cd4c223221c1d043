// The part of `plugins check` that runs a plugin's code, in a helper process.
#include "check/examination.hpp"

#include <span>

#include "gearshift/conformance.h"
#include "gearshift/cpp/host.hpp"
#include "gearshift/io/files.hpp"
#include "registry/helper_process.hpp"
#include "registry/library.hpp"

namespace gs::framework {
namespace {

template <typename Body>
bool Passes(std::string_view check, const Body& body) {
  Tell(News::kBegin, check);
  const OwnedStatus failure(Guard(body));
  Tell(failure ? News::kFailed : News::kPassed, failure ? failure->message : "");
  return !failure;
}

// Null if the plugin does not get as far as having features.
const PluginFile* StartPlugin(const Host& host, const std::string& path) {
  const PluginFile* file = nullptr;
  const auto load_needs = [&] {
    file = &PluginAt(host, path);
    for (const PluginFile* need : host.catalog().LoadOrder(*file)) {
      if (need == file) break;
      Tell(News::kNote, need->path);
      host.Acquire({need, need->manifest.features.data()});
    }
    Tell(News::kNote);
  };
  const bool started =
      Passes("needs", load_needs) && Passes("load", [&] { LoadCode(*file); }) &&
      Passes("offers", [&] { OpenLibrary(*file); }) &&
      Passes("create", [&] { host.Acquire({file, file->manifest.features.data()}); });
  return started ? file : nullptr;
}

struct InstalledCheck {
  const gs_check* check;
  void* self;
};

void AppendChecks(const gs::Feature<gs_conformance>& suites, const std::string& interface,
                  std::vector<InstalledCheck>& checks) {
  for (const gs_check* check : std::span(suites->checks, suites->check_count)) {
    RequireStruct(check);
    if (check->interface_id == interface) checks.push_back({check, suites.self});
  }
}

std::vector<InstalledCheck> ChecksFor(const gs::Host& host, const std::string& interface) {
  std::vector<InstalledCheck> checks;
  for (const std::string& name : host.FeatureNames(GS_CONFORMANCE_ID)) {
    const OwnedStatus failure(Guard([&] {
      AppendChecks(host.Acquire<gs_conformance>(name, nullptr, GS_CONFORMANCE_ID), interface,
                   checks);
    }));
    if (!failure) continue;
    Tell(News::kBegin, "suite");
    Tell(News::kSkipped, StrCat(name, " is left out: ", failure->message));
  }
  return checks;
}

class FeatureUnderTest : public gs_check_subject {
 public:
  FeatureUnderTest(const Host& owner, const Provider& provider, const Examination& examination)
      : gs_check_subject{.struct_size = sizeof(gs_check_subject),
                         .host = &owner,
                         .name = provider.feature->name.c_str(),
                         .feature = &feature_,
                         .manifest_json = provider.plugin->manifest_text.c_str(),
                         .sample_count = examination.samples.size(),
                         .seed = examination.seed,
                         .note = Note,
                         .skip = Skip},
        feature_(owner.Acquire(provider)),
        scratch_root_(examination.scratch_folder) {
    sample_list_.reserve(sample_count);
    for (const std::string& path : examination.samples) sample_list_.push_back(path.c_str());
    samples = sample_list_.data();
  }

  // False if it failed.
  bool Undergo(const InstalledCheck& installed) {
    Tell(News::kBegin, installed.check->name);
    const std::string scratch = StrCat(scratch_root_, '-', ++checks_begun_);
    MakeFolder(scratch);
    scratch_folder = scratch.c_str();
    skipped_.reset();
    const OwnedStatus failure(installed.check->run(installed.self, this));
    scratch_folder = nullptr;
    if (failure) {
      Tell(News::kFailed, StrCat(failure->message, "; mend and rebuild the plugin"));
    } else {
      Tell(skipped_ ? News::kSkipped : News::kPassed, skipped_.value_or(""));
    }
    return !failure;
  }

 private:
  static void Note(const gs_check_subject* /*subject*/, const char* text) {
    Tell(News::kNote, text != nullptr ? text : "");
  }

  static void Skip(const gs_check_subject* subject, const char* reason) {
    static_cast<const FeatureUnderTest*>(subject)->skipped_ = reason != nullptr ? reason : "";
  }

  gs_feature feature_;
  std::string scratch_root_;
  std::vector<const char*> sample_list_;
  size_t checks_begun_ = 0;
  mutable std::optional<std::string> skipped_;
};

void RunSuites(const Host& host, const Provider& provider, const Examination& examination) {
  const std::string& interface = provider.feature->interface;
  FeatureUnderTest subject(host, provider, examination);
  std::vector<InstalledCheck> of_behaviour;
  for (const InstalledCheck& installed : ChecksFor(gs::Host(&host), interface)) {
    if ((installed.check->flags & GS_CHECK_TABLE) == 0) {
      of_behaviour.push_back(installed);
    } else if (!subject.Undergo(installed)) {
      return;
    }
  }
  for (const InstalledCheck& installed : of_behaviour) subject.Undergo(installed);
  if (!of_behaviour.empty()) return;
  Tell(News::kBegin, "behaviour");
  Tell(News::kSkipped, "there is no suite for " + interface);
}

}  // namespace

Examination Examination::FromWords(const Strings& words) {
  Require(words.size() >= 4, "this is not a command; see `gearshift plugins check --help`");
  Examination examination{.path = words[0],
                          .seed = std::stoull(words[2]),
                          .scratch_folder = words[3],
                          .samples = Strings(words.begin() + 4, words.end())};
  if (!words[1].empty()) examination.feature = std::stoull(words[1]);
  return examination;
}

Strings Examination::ToWords() const {
  Strings words = {path, feature ? StrCat(*feature) : "", StrCat(seed), scratch_folder};
  words.insert(words.end(), samples.begin(), samples.end());
  return words;
}

void Examine(const HostSettings& settings, const Examination& examination) {
  const Host host(settings);
  const PluginFile* file = StartPlugin(host, examination.path);
  if (file == nullptr) return;
  if (examination.feature) {
    RunSuites(host, {file, &file->manifest.features.at(*examination.feature)}, examination);
  }
  Tell(News::kBegin, "destroy");
}

const PluginFile& PluginAt(const Host& host, const std::string& path) {
  for (const PluginFile* file : host.catalog().Plugins()) {
    if (file->path == path) return *file;
  }
  Fail(GS_NOT_FOUND, "it has changed or gone meanwhile; try again");
}

}  // namespace gs::framework
