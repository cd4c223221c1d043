// `plugins options`: the schemas of steps and of runtime options, from manifests alone.
#include "command/option_report.hpp"

#include <cmath>

#include "command/help.hpp"
#include "gearshift/cpp/error.hpp"
#include "gearshift/step.h"
#include "steps/step_settings.hpp"

namespace gs::framework {
namespace {

// Amounts of memory stay as people write them, like paths.
Json ReportedValues(const Option& option, const Strings& texts) {
  if (option.type == OptionType::kPath || option.type == OptionType::kBytes) return texts;
  Json values = Json::array();
  for (const std::string& text : texts) values.push_back(CheckValue(option, {text}));
  return values;
}

Json ReportedLimit(double limit) {
  const bool is_whole = std::trunc(limit) == limit && std::abs(limit) < 0x1p53;
  return is_whole ? Json(static_cast<int64_t>(limit)) : Json(limit);
}

Json ReportOfOption(const Option& option, bool of_step) {
  Json report = {{"name", option.name},
                 {"type", kOptionTypeNames.at(static_cast<size_t>(option.type))},
                 {"help", option.help}};
  if (of_step && !option.positional) report["flag"] = option.Flag();
  if (option.positional) report["positional"] = true;
  if (option.required) report["required"] = true;
  if (option.repeated) report["repeated"] = true;
  if (!option.defaults.empty()) {
    const Json defaults = ReportedValues(option, option.defaults);
    report["default"] = option.repeated ? defaults : defaults[0];
  }
  if (!option.choices.empty()) report["choices"] = ReportedValues(option, option.choices);
  if (option.minimum) report["minimum"] = ReportedLimit(*option.minimum);
  if (option.maximum) report["maximum"] = ReportedLimit(*option.maximum);
  if (!option.call.empty()) report["call"] = option.call;
  if (!option.sets.feature.empty()) {
    report["sets"] = {{"feature", option.sets.feature}, {"option", option.sets.name}};
  }
  return report;
}

Json ReportOfFeature(const Manifest& manifest, const Feature& feature) {
  const bool is_step = feature.interface == GS_STEP_ID;
  Json report = {{"name", feature.name},
                 {"version", feature.version.ToString()},
                 {"plugin", manifest.name},
                 {"is_step", is_step},
                 {"summary", feature.summary},
                 {"options", Json::array()},
                 {"passes_options_to", feature.passes_options_to},
                 {"retired_options", Json::array()},
                 {"results", Json::array()}};
  for (const Option& option : feature.options) {
    report["options"].push_back(ReportOfOption(option, is_step));
  }
  for (const RetiredOption& retired : feature.retired_options) {
    report["retired_options"].push_back({{"name", retired.name}, {"advice", retired.advice}});
  }
  for (const auto& [name, help] : feature.results) {
    report["results"].push_back({{"name", name}, {"help", help}});
  }
  return report;
}

std::vector<Provider> FeaturesWithSchemas(const Catalog& catalog) {
  std::vector<Provider> chosen;
  for (const PluginFile* plugin : catalog.Plugins()) {
    for (const Feature& feature : plugin->manifest.features) {
      if (feature.interface != GS_STEP_ID && feature.options.empty()) continue;
      const std::optional<Provider> best = catalog.Find({feature.name});
      if (best && best->plugin == plugin) chosen.push_back({plugin, &feature});
    }
  }
  return chosen;
}

}  // namespace

void ListOptions(const Catalog& catalog, const std::string& feature, Outcome& outcome) {
  const std::vector<Provider> offers =
      feature.empty() ? FeaturesWithSchemas(catalog)
                      : std::vector{catalog.Choose(Requirement::Parse(feature))};
  Json& reports = outcome.result["features"] = Json::array();
  Strings texts;
  for (const Provider& offer : offers) {
    const Feature described = Described(catalog, *offer.feature);
    reports.push_back(ReportOfFeature(offer.plugin->manifest, described));
    texts.push_back(FeatureHelp(described));
  }
  outcome.summary = Join(texts, "\n");
}

}  // namespace gs::framework
