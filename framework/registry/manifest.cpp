// What a plugin says about itself. docs/plugins.md describes the JSON.
#include "registry/manifest.hpp"

#include "base/json.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/step.h"

namespace gs::framework {
namespace {

// Typed access to one object of the manifest.
class Fields {
 public:
  // An unknown key may come from a later release, so only one that looks like a slip is refused.
  Fields(const Json& object, const Strings& keys) : object_(object) {
    Require(object.is_object(), "expected an object, not ", object.type_name());
    for (const auto& item : object.items()) {
      if (Contains(keys, item.key()) || !NearMiss(item.key(), keys)) continue;
      Fail(GS_INVALID_ARGUMENT, "unknown key ", Quote(item.key()), Suggest(item.key(), keys));
    }
  }

  // JSON's null if the key is absent.
  const Json& operator[](const char* key) const {
    static const Json kAbsent;
    const auto found = object_.find(key);
    return found != object_.end() ? *found : kAbsent;
  }

  template <typename T>
  std::optional<T> Find(const char* key) const {
    const Json& value = (*this)[key];
    if (value.is_null()) return std::nullopt;
    const std::string_view wanted = Json(T()).type_name();
    Require(value.type_name() == wanted, Quote(key), " must be a ", wanted);
    return value.get<T>();
  }

  bool Flag(const char* key) const { return Find<bool>(key).value_or(false); }
  std::string Text(const char* key) const { return Find<std::string>(key).value_or(""); }

  std::string RequiredText(const char* key) const {
    std::string text = Text(key);
    Require(!text.empty(), Quote(key), " is missing");
    return text;
  }

  template <typename Read>
  auto List(const char* key, const Read& read) const {
    const Json& list = (*this)[key];
    Require(list.is_null() || list.is_array(), Quote(key), " must be a list");
    std::vector<decltype(read(list))> items;
    items.reserve(list.size());
    for (size_t i = 0; i < list.size(); ++i) {
      items.push_back(WithContext([&] { return read(list[i]); }, key, '[', i, ']'));
    }
    return items;
  }

 private:
  const Json& object_;
};

Requirement ReadRequirement(const Json& json) {
  const Fields fields(json, {"name", "version"});
  Requirement requirement{.name = fields.RequiredText("name")};
  if (const auto version = fields.Find<std::string>("version")) {
    requirement.version = Version::Parse(*version);
  }
  return requirement;
}

StepResult ReadStepResult(const Json& json) {
  const Fields fields(json, {"name", "help"});
  return {fields.RequiredText("name"), fields.Text("help")};
}

OptionType ReadOptionType(const std::string& name) {
  const Strings names = {"string", "path", "integer", "number", "boolean", "step"};
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) {
    Fail(GS_INVALID_ARGUMENT, "unknown type ", Quote(name), Suggest(name, names));
  }
  return static_cast<OptionType>(found - names.begin());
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
  const Fields fields(json, {"name", "type", "help", "positional", "required", "repeated",
                             "default", "choices", "minimum", "maximum"});
  Option option{.name = fields.RequiredText("name"),
                .type = ReadOptionType(fields.RequiredText("type")),
                .help = fields.Text("help"),
                .positional = fields.Flag("positional"),
                .required = fields.Flag("required"),
                .repeated = fields.Flag("repeated"),
                .minimum = fields.Find<double>("minimum"),
                .maximum = fields.Find<double>("maximum")};
  Require(IsName(option.name), "the name ", Quote(option.name),
          " must be letters, digits and underscores");
  Require(!Contains(Strings{"help", "json", "json_file", "plugin_path", "quiet", "verbose"},
                    option.name),
          "the name ", Quote(option.name), " belongs to a flag of every command");
  Require(option.type != OptionType::kBoolean || !(option.positional || option.repeated),
          "a boolean can be neither positional nor repeated");
  // An inner step is the rest of a command line.
  if (option.type == OptionType::kStep) option.positional = option.repeated = true;
  option.choices = ReadOptionValues(option, fields, "choices");
  option.defaults = ReadOptionValues(option, fields, "default");
  Require(option.repeated || option.defaults.size() <= 1, "several defaults need \"repeated\"");
  return option;
}

std::vector<Option> ReadOptionSet(const Json& sets, const std::string& name) {
  Require(sets.is_object() && sets.contains(name), "\"option_sets\" has no ", Quote(name));
  return Fields(sets, {}).List(name.c_str(), ReadOption);
}

void CheckStepSchema(const Feature& step) {
  Require(Split(step.name, '.').size() == 2, "a step is named group.verb, not ", Quote(step.name));
  bool has_positional = false;
  bool open_ended = false;
  for (const Option& option : step.options) {
    Require(FindNamed(step.options, option.name) == &option, "two options are named ",
            Quote(option.name));
    if (!option.positional) continue;
    Require(!open_ended, "only the last positional option may be repeated");
    Require(option.type != OptionType::kStep || !has_positional,
            "a step that runs another can have no positional option");
    has_positional = true;
    open_ended = option.repeated;
  }
}

Feature ReadFeature(const Json& json, const Json& option_sets) {
  const Fields fields(json,
                      {"name", "version", "interface", "summary", "options", "include", "results"});
  Feature feature{.name = fields.RequiredText("name"),
                  .version = Version::Parse(fields.RequiredText("version")),
                  .interface = fields.RequiredText("interface"),
                  .summary = fields.Text("summary"),
                  .options = fields.List("options", ReadOption),
                  .results = fields.List("results", ReadStepResult)};
  for (const std::string& part : Split(feature.name, '.')) {
    Require(IsName(part, "-"), Quote(feature.name), " is not a name such as backend.cpu");
  }
  const auto read_set = [&](const Json& set) { return ReadOptionSet(option_sets, PlainText(set)); };
  for (const std::vector<Option>& set : fields.List("include", read_set)) {
    feature.options.insert(feature.options.end(), set.begin(), set.end());
  }
  if (feature.interface == GS_STEP_ID) CheckStepSchema(feature);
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

  const Fields fields(json, {"name", "version", "abi", "summary", "needs", "uses", "cpu",
                             "sanitizer", "option_sets", "features"});
  const auto read_feature = [&](const Json& feature) {
    return ReadFeature(feature, fields["option_sets"]);
  };
  Manifest manifest{.name = fields.RequiredText("name"),
                    .version = fields.RequiredText("version"),
                    .summary = fields.Text("summary"),
                    .needs = fields.List("needs", ReadRequirement),
                    .uses = fields.List("uses", ReadRequirement),
                    .cpu = fields.List("cpu", PlainText),
                    .sanitizers = Split(fields.Text("sanitizer"), ','),
                    .features = fields.List("features", read_feature)};
  Require(!manifest.features.empty(), "\"features\" is missing");
  CheckFeaturesDiffer(manifest.features);
  return manifest;
}

}  // namespace gs::framework
