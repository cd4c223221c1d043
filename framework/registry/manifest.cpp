// What a plugin says about itself. docs/reference/manifest.md describes the JSON.
#include "registry/manifest.hpp"

#include <map>

#include "base/fields.hpp"
#include "gearshift/step.h"

namespace gs::framework {
namespace {

VersionRange ReadRange(const Fields& fields) {
  const auto text = fields.Find<std::string>("version");
  return text ? VersionRange::Parse(*text) : VersionRange();
}

Requirement ReadRequirement(const Json& json) {
  const Fields fields(json, {"name", "version"});
  return {fields.RequiredText("name"), ReadRange(fields)};
}

UsedInterface ReadUsedInterface(const Json& json) {
  const Fields fields(json, {"id", "version"});
  return {fields.RequiredText("id"), ReadRange(fields)};
}

StepResult ReadStepResult(const Json& json) {
  const Fields fields(json, {"name", "help"});
  return {fields.RequiredText("name"), fields.Text("help")};
}

RetiredOption ReadRetiredOption(const Json& json) {
  const Fields fields(json, {"name", "advice", "becomes"});
  return {fields.RequiredText("name"), fields.RequiredText("advice"), fields.Text("becomes")};
}

std::string ReadOptionRecipient(const Json& json) {
  std::string recipient = PlainText(json);
  if (!Contains(recipient, '/')) Requirement::Parse(recipient);
  return recipient;
}

template <typename Enum, size_t kCount>
Enum ReadEnum(const char* key, const std::string& name,
              const std::array<const char*, kCount>& all) {
  const Strings names(all.begin(), all.end());
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    Fail(GS_INVALID_ARGUMENT, "unknown ", key, ' ', Quote(name), Suggest(name, names));
  }
  return static_cast<Enum>(found - names.begin());
}

void ReadPathUse(const Fields& fields, Option& option) {
  const auto access = fields.Find<std::string>("access");
  Require(!access || option.type == OptionType::kPath, "only a path has an \"access\"");
  option.access = ReadEnum<PathAccess>(
      "access", access.value_or(option.name == "output" ? "update" : "read"), kPathAccessNames);
  option.opens_with = fields.List("opens_with", PlainText);
  option.may_replace = fields.List("may_replace", PlainText);
  option.or_name = fields.Flag("or_name");
  option.labelled = fields.Flag("labelled");
}

void ReadLink(const Fields& fields, Option& option) {
  const std::string text = fields.Text("sets");
  if (text.empty()) return;
  const Strings path = Split(text, '/');
  const Strings setting = Split(path.back(), '=');
  // The dot keeps the feature's name apart from those of the step's options.
  Require(path.size() == 2 && Contains(path[0], '.') && !setting[0].empty(),
          R"("sets" takes FEATURE/OPTION or FEATURE/*, not )", Quote(text));
  OptionLink& sets = option.sets;
  sets = {.feature = path[0], .name = setting[0], .joined_by = fields.Text("joined_by")};
  if (setting.size() > 1) sets.value = setting[1];
  Require(setting.size() == 1 || option.type == OptionType::kBoolean,
          "only a boolean sets a value other than its own");
  Require(!option.repeated || sets.is_any() || !sets.joined_by.empty(),
          R"(several values for one option need "joined_by")");
}

Strings ReadOptionValues(const Option& option, const Fields& fields, const char* key) {
  const auto read = [&] {
    Strings texts = TextsOfJson(option, fields[key]);
    for (const std::string& text : texts) CheckValue(option, {.text = text, .folder = "/"});
    return texts;
  };
  return WithContext(read, key);
}

Option ReadOption(const Json& json) {
  const Fields fields(
      json, {"name", "type", "help", "positional", "required", "repeated", "default", "choices",
             "minimum", "maximum", "access", "opens_with", "may_replace", "or_name", "labelled",
             "secret", "sets", "joined_by", "call"});
  Option option{.name = fields.RequiredText("name"),
                .type = ReadEnum<OptionType>("type", fields.RequiredText("type"), kOptionTypeNames),
                .help = fields.Text("help"),
                .positional = fields.Flag("positional"),
                .required = fields.Flag("required"),
                .repeated = fields.Flag("repeated"),
                .minimum = fields.Find<double>("minimum"),
                .maximum = fields.Find<double>("maximum"),
                .secret = fields.Flag("secret"),
                .call = fields.Text("call")};
  Require(option.type != OptionType::kBoolean || !(option.positional || option.repeated),
          "a boolean can be neither positional nor repeated");
  // An inner step is the rest of a command line.
  if (option.type == OptionType::kStep) option.positional = option.repeated = true;
  ReadPathUse(fields, option);
  ReadLink(fields, option);
  option.choices = ReadOptionValues(option, fields, "choices");
  option.defaults = ReadOptionValues(option, fields, "default");
  Require(option.repeated || option.defaults.size() <= 1, "several defaults need \"repeated\"");
  return option;
}

// Every start parses manifests, so a set is read once, however many features include it.
class OptionSets {
 public:
  explicit OptionSets(const Json& sets) : sets_(&sets) {}

  const std::vector<Option>& Get(const std::string& name) {
    if (const auto found = read_.find(name); found != read_.end()) return found->second;
    Require(sets_->is_object() && sets_->contains(name), "\"option_sets\" has no ", Quote(name));
    return read_[name] = Fields(*sets_, {}).List(name.c_str(), ReadOption);
  }

 private:
  const Json* sets_;
  std::map<std::string, std::vector<Option>> read_;
};

void CheckFlagName(const std::string& name) {
  if (!IsName(name)) {
    Fail(GS_INVALID_ARGUMENT, "the name ", Quote(name), " must be letters, digits and underscores");
  }
  if (FindNamed(CommonOptions(), name) != nullptr) {
    Fail(GS_INVALID_ARGUMENT, "the name ", Quote(name), " belongs to a flag of every command");
  }
}

void CheckStepSchema(const Feature& step) {
  Require(Split(step.name, '.').size() == 2, "a step is named group.verb, not ", Quote(step.name));
  bool has_positional = false;
  bool open_ended = false;
  for (const Option& option : step.options) {
    CheckFlagName(option.name);
    if (!option.positional) continue;
    Require(!open_ended, "only the last positional option may be repeated");
    Require(option.type != OptionType::kStep || !has_positional,
            "a step that runs another can have no positional option");
    has_positional = true;
    open_ended = option.repeated;
  }
}

void CheckRuntimeSchema(const Feature& feature) {
  for (const Option& option : feature.options) {
    Require(IsName(option.name, ".-"), Quote(option.name), " is not a name such as toy.streams");
    Require(!option.positional && !option.repeated && !option.required, "option ",
            Quote(option.name), ": only a step's can be positional, repeated or required");
  }
}

// A path could make `plugins explain` load any file.
std::string ReadLibraryName(const Json& json) {
  std::string name = PlainText(json);
  Require(name.starts_with("lib") && name.find('/') == std::string::npos, Quote(name),
          " is not a library's name, such as libcuda.so.1");
  return name;
}

Feature ReadFeature(const Json& json, OptionSets& option_sets) {
  const Fields fields(json,
                      {"name", "version", "interface", "summary", "options", "include", "results",
                       "retired_options", "passes_options_to", "libraries", "default_verb"});
  Feature feature{.name = fields.RequiredText("name"),
                  .version = Version::Parse(fields.RequiredText("version")),
                  .interface = fields.RequiredText("interface"),
                  .summary = fields.Text("summary"),
                  .options = fields.List("options", ReadOption),
                  .results = fields.List("results", ReadStepResult),
                  .retired_options = fields.List("retired_options", ReadRetiredOption),
                  .passes_options_to = fields.List("passes_options_to", ReadOptionRecipient),
                  .libraries = fields.List("libraries", ReadLibraryName),
                  .default_verb = fields.Flag("default_verb")};
  for (const std::string& part : Split(feature.name, '.')) {
    Require(IsName(part, "-"), Quote(feature.name), " is not a name such as backend.cpu");
  }
  const auto find_set = [&](const Json& name) { return &option_sets.Get(PlainText(name)); };
  for (const std::vector<Option>* set : fields.List("include", find_set)) {
    feature.options.insert(feature.options.end(), set->begin(), set->end());
  }
  for (const Option& option : feature.options) {
    if (FindNamed(feature.options, option.name) == &option) continue;
    Fail(GS_INVALID_ARGUMENT, "two options are named ", Quote(option.name));
  }
  if (feature.interface == GS_STEP_ID) {
    CheckStepSchema(feature);
  } else {
    CheckRuntimeSchema(feature);
  }
  return feature;
}

void CheckFeaturesDiffer(const std::vector<Feature>& features) {
  for (const Feature& feature : features) {
    const auto is_twin = [&](const Feature& other) {
      return other.name == feature.name && other.interface == feature.interface;
    };
    Require(std::ranges::count_if(features, is_twin) == 1, feature.name, " is declared twice");
  }
}

}  // namespace

Manifest Manifest::Parse(std::string_view text) {
  const Json json = ParseJson(text);

  // First, since another ABI's manifest may have another form.
  const Json abi = Fields(json, {})["abi"];
  Require(abi.is_number(), "\"abi\" must be a number");
  RequireSupport(abi == GS_ABI_VERSION, "it was built for ABI ", PlainText(abi),
                 ", and this host has ABI ", GS_ABI_VERSION);

  const Fields fields(json, {"name", "version", "abi", "summary", "needs", "uses",
                             "uses_interfaces", "cpu", "sanitizer", "option_sets", "features"});
  OptionSets option_sets(fields["option_sets"]);
  const auto read_feature = [&](const Json& feature) { return ReadFeature(feature, option_sets); };
  Manifest manifest{.name = fields.RequiredText("name"),
                    .version = fields.RequiredText("version"),
                    .summary = fields.Text("summary"),
                    .needs = fields.List("needs", ReadRequirement),
                    .uses = fields.List("uses", ReadRequirement),
                    .used_interfaces = fields.List("uses_interfaces", ReadUsedInterface),
                    .cpu = fields.List("cpu", PlainText),
                    .sanitizers = Split(fields.Text("sanitizer"), ','),
                    .features = fields.List("features", read_feature)};
  Require(!manifest.features.empty(), "\"features\" is missing");
  CheckFeaturesDiffer(manifest.features);
  return manifest;
}

}  // namespace gs::framework
