// A JSON Schema of pipeline files, from the installed steps' manifests.
#include "pipeline/json_schema.hpp"

#include "gearshift/cpp/error.hpp"
#include "gearshift/step.h"
#include "steps/step_settings.hpp"

namespace gs::framework {
namespace {

// All that does not depend on the steps. An editor types scalars by YAML's rules and we by the
// option, so text may look like a number, and a number may be quoted.
constexpr char kPipelineForm[] = R"json({
  "$schema": "http://json-schema.org/draft-07/schema#",
  "title": "Gearshift pipeline",
  "type": "object",
  "required": ["version", "steps"],
  "additionalProperties": false,
  "patternProperties": {"^x-": {}},
  "properties": {
    "version": {"description": "The version of this format", "enum": [1, "1"]},
    "vars": {
      "description": "Named values, which ${vars.NAME} refers to and --set replaces",
      "type": ["object", "null"],
      "propertyNames": {"$ref": "#/definitions/name"},
      "additionalProperties": {"anyOf": [{"$ref": "#/definitions/texts"}, {"type": "null"}]}},
    "plugin_path": {
      "description": "Folders of plugins, searched after --plugin-path",
      "anyOf": [{"$ref": "#/definitions/texts"}, {"type": "null"}]},
    "pins": {
      "description": "For each feature, the version or range that all who ask for it get",
      "type": ["object", "null"],
      "additionalProperties": {"anyOf": [
        {"type": "number"}, {"$ref": "#/definitions/reference"}, {"$ref": "#/definitions/range"}]}},
    "steps": {
      "description": "They run in this order",
      "type": "array", "minItems": 1, "items": {"$ref": "#/definitions/step"}}},
  "definitions": {
    "name": {"type": "string", "pattern": "^[A-Za-z_][A-Za-z0-9_-]*$"},
    "reference": {"type": "string", "pattern": "\\$\\{[^}]+\\}"},
    "text": {"type": ["string", "number", "boolean"]},
    "texts": {"anyOf": [
      {"$ref": "#/definitions/text"}, {"type": "array", "items": {"$ref": "#/definitions/text"}}]},
    "integer_text": {"type": "string", "pattern": "^[-+]?[0-9]+$"},
    "number_text": {"type": "string", "pattern": "^[-+]?([0-9]+\\.?[0-9]*|\\.[0-9]+)([eE][-+]?[0-9]+)?$"},
    "boolean_text": {
      "type": "string",
      "pattern": "^([Tt]rue|TRUE|[Ff]alse|FALSE|[Yy]es|YES|[Nn]o|NO|[Oo]n|ON|[Oo]ff|OFF)$"},
    "inner_step": {"allOf": [{"$ref": "#/definitions/step"}, {"not": {"required": ["id"]}}]},
    "step": {
      "type": "object",
      "required": ["uses"],
      "additionalProperties": false,
      "patternProperties": {"^x-": {}},
      "properties": {
        "id": {
          "description": "Its name in references and in the result; by default, the verb",
          "allOf": [{"$ref": "#/definitions/name"}]},
        "uses": {"description": "GROUP.VERB, or GROUP.VERB@RANGE", "anyOf": []},
        "with": {"description": "Its options", "type": ["object", "null"]}}}}})json";

constexpr char kRangePattern[] =
    R"( *([<>]?=? *[0-9]+(\.[0-9]+)? *, *)*[<>]?=? *[0-9]+(\.[0-9]+)? *$)";

Json Definition(const std::string& name) { return {{"$ref", "#/definitions/" + name}}; }

Json AnyOf(const std::vector<Json>& schemas) {
  return schemas.size() == 1 ? schemas[0] : Json{{"anyOf", schemas}};
}

// Paths stay as the manifest has them.
Json TypedValues(const Option& option, const Strings& texts) {
  Json values = Json::array();
  for (const std::string& text : texts) {
    values.push_back(option.type == OptionType::kPath ? Json(text) : CheckValue(option, {text}));
  }
  return values;
}

Json SchemaOfValue(const Option& option) {
  const bool is_text = option.type == OptionType::kString || option.type == OptionType::kPath ||
                       option.type == OptionType::kBytes;
  if (!option.choices.empty()) {
    Json choices = TypedValues(option, option.choices);
    for (const std::string& choice : option.choices) {
      const Json unquoted = Json::parse(choice, nullptr, /*allow_exceptions=*/false);
      if (is_text && (unquoted.is_number() || unquoted.is_boolean())) choices.push_back(unquoted);
    }
    return AnyOf({{{"enum", choices}}, Definition("reference")});
  }
  if (is_text) return Definition("text");
  const std::string type(kOptionTypeNames.at(static_cast<size_t>(option.type)));
  Json typed = {{"type", type}};
  if (option.minimum) typed["minimum"] = *option.minimum;
  if (option.maximum) typed["maximum"] = *option.maximum;
  return AnyOf({typed, Definition(type + "_text"), Definition("reference")});
}

Json SchemaOfOption(const Option& option) {
  const bool is_step = option.type == OptionType::kStep;
  Json forms = Json::array({is_step ? Definition("inner_step") : SchemaOfValue(option)});
  if (option.repeated && !is_step) forms.push_back({{"type", "array"}, {"items", forms[0]}});
  Json schema = {{"description", option.help}, {"anyOf", forms}};
  if (!option.defaults.empty()) {
    const Json defaults = TypedValues(option, option.defaults);
    schema["default"] = option.repeated ? defaults : defaults[0];
  }
  return schema;
}

// What one version of a step demands of the mapping that names it.
Json SchemaOfUse(const Feature& step) {
  Json with = {{"additionalProperties", false}, {"properties", Json::object()}};
  for (const Option& option : step.options) {
    with["properties"][option.name] = SchemaOfOption(option);
    if (option.required && option.defaults.empty()) with["required"].push_back(option.name);
  }
  Json use = Json::object();
  if (with.contains("required")) {
    with["type"] = "object";
    use["required"] = Json::array({"with"});
  }
  use["properties"]["with"] = with;
  return use;
}

// If `uses` matches the pattern, the options must suit one of the offers.
Json Rule(const Catalog& catalog, const std::string& pattern,
          const std::vector<const Feature*>& offers) {
  std::vector<Json> uses(offers.size());
  std::ranges::transform(offers, uses.begin(), [&](const Feature* step) {
    return SchemaOfUse(Described(catalog, *step));
  });
  Json rule = {{"if", {{"required", Json::array({"uses"})}}}, {"then", AnyOf(uses)}};
  rule["if"]["properties"]["uses"]["pattern"] = pattern;
  return rule;
}

void AddStep(const Catalog& catalog, const std::string& name, Json& step) {
  const std::string start = "^" + Join(Split(name, '.'), "\\.");
  std::vector<const Feature*> offers;
  std::map<uint32_t, std::vector<const Feature*>> offers_by_major;
  for (const auto& [plugin, feature] : catalog.Providers(name)) {
    if (feature->interface != GS_STEP_ID) continue;
    offers.push_back(feature);
    offers_by_major[feature->version.major].push_back(feature);
  }
  Json& names = step["properties"]["uses"]["anyOf"];
  names.push_back({{"const", name}, {"description", offers[0]->summary}});
  step["allOf"].push_back(Rule(catalog, start + "(@|$)", offers));
  for (const auto& [major, same] : offers_by_major) {
    const std::string pattern = StrCat(start, "@=?", major, "(\\.[0-9]+)?$");
    names.push_back({{"const", StrCat(name, '@', major)}, {"description", same[0]->summary}});
    names.push_back({{"type", "string"}, {"pattern", pattern}});
    if (offers_by_major.size() > 1) step["allOf"].push_back(Rule(catalog, pattern, same));
  }
  names.push_back({{"type", "string"}, {"pattern", StrCat(start, "@(?=.*[<>,])", kRangePattern)}});
}

}  // namespace

Json PipelineSchema(const Catalog& catalog) {
  Json schema = ParseJson(kPipelineForm);
  schema["definitions"]["range"] = {{"type", "string"}, {"pattern", StrCat('^', kRangePattern)}};
  Json& step = schema["definitions"]["step"];
  for (const Provider& provider : catalog.Implementing(GS_STEP_ID)) {
    AddStep(catalog, provider.feature->name, step);
  }
  if (!step.contains("allOf"))
    Fail(GS_NOT_FOUND, "no plugin offers a step", catalog.DescribeSearch());
  return schema;
}

}  // namespace gs::framework
