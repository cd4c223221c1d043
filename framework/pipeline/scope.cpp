// What ${...} can refer to at one point of a pipeline.
#include "pipeline/scope.hpp"

#include "base/mistakes.hpp"
#include "base/paths.hpp"

namespace gs::framework {
namespace {

// Variables that double each other would otherwise fill all memory in a few lines.
constexpr size_t kMaxEvaluatedBytes = 64 << 20;

template <typename Map>
Strings KeysOf(const Map& map) {
  return Collect(map, &Map::value_type::first);
}

Values ValuesOfResult(const Json& result) {
  Values values;
  for (const Json& item : result.is_array() ? result : Json::array({result})) {
    Require(item.is_primitive() && !item.is_null(), "it holds a JSON ", item.type_name(),
            ", which no option takes");
    values.push_back({.text = PlainText(item)});
  }
  return values;
}

}  // namespace

Values Scope::Evaluate(const YamlNode& node) {
  using Kind = YamlNode::Kind;
  Values values;
  const auto append = [&](const YamlNode& scalar) {
    Require(scalar.kind != Kind::kNull, "the value is missing");
    Require(scalar.kind == Kind::kScalar, "expected a value or a list of values; put quotation ",
            "marks around a text that holds brackets, braces or \": \"");
    for (Value& value : Expand(scalar.text)) {
      value.place = scalar.place;
      Spend(sizeof(Value) + value.text.size() + value.folder.size() + value.place.size());
      values.push_back(std::move(value));
    }
  };
  if (node.kind != Kind::kList) At(node.place, [&] { append(node); });
  for (const auto& item : node.items) At(item->place, [&] { append(*item); });
  return values;
}

Values Scope::Expand(std::string_view text) {
  Value joined{.folder = folder_};
  size_t done = 0;
  for (size_t open = text.find("${"); open != std::string_view::npos;
       open = text.find("${", done)) {
    joined.text += text.substr(done, open - done);
    if (open > done && text[open - 1] == '$') {
      joined.text += '{';
      done = open + 2;
      continue;
    }
    const size_t close = text.find('}', open);
    Require(close != std::string_view::npos, "${ is never closed; write $${ for the text ${");
    done = close + 1;
    const std::string reference(text.substr(open + 2, close - open - 2));
    Values values = WithContext([&] { return Resolve(reference); }, "${", reference, "}");
    if (open == 0 && done == text.size()) return values;

    Require(values.size() == 1, "${", reference, "} is a list, so it must stand alone");
    Spend(values[0].text.size());
    joined.text += values[0].text;
    joined.pending = joined.pending || values[0].pending;
    if (open == 0) joined.folder = values[0].folder;  // A path starts where its first part does.
  }
  joined.text += text.substr(done);
  return {joined};
}

Values Scope::Resolve(const std::string& reference) const {
  if (reference == "cwd") return {{.text = WorkingFolder()}};
  const size_t dot = reference.find('.');
  if (dot == std::string::npos) {
    Strings valid = Collect(variables_, [](const auto& entry) { return "vars." + entry.first; });
    valid.emplace_back("cwd");
    const std::string meant = variables_.contains(reference) ? "vars." + reference : reference;
    Fail(GS_INVALID_ARGUMENT, "a reference is cwd, vars.NAME or STEP.KEY", Suggest(meant, valid));
  }
  const std::string owner = reference.substr(0, dot);
  const std::string name = reference.substr(dot + 1);
  if (owner != "vars") return ResolveResult(owner, name);
  const auto variable = variables_.find(name);
  if (variable == variables_.end()) {
    Fail(GS_INVALID_ARGUMENT, "no variable ", Quote(name), " is defined before this",
         Suggest(name, KeysOf(variables_)));
  }
  return variable->second;
}

Values Scope::ResolveResult(const std::string& id, const std::string& key) const {
  const auto step = steps_.find(id);
  if (step == steps_.end()) {
    Require(!Contains(step_ids_, id), "step ", Quote(id),
            " has not run by then; only a later step can use its result");
    Strings owners = KeysOf(steps_);
    owners.emplace_back("vars");
    Fail(GS_INVALID_ARGUMENT, "there is no step ", Quote(id), Suggest(id, owners));
  }
  const auto& [feature, result] = step->second;
  if (result) {
    Require(result->contains(key), "step ", Quote(id), " did not give ", Quote(key), " this time");
    return ValuesOfResult(result->at(key));
  }
  if (feature != nullptr && FindNamed(feature->results, key) == nullptr) {
    Fail(GS_INVALID_ARGUMENT, feature->name, " has no result ", Quote(key),
         Suggest(key, Collect(feature->results, &StepResult::name)));
  }
  return {{.pending = true}};
}

void Scope::Spend(size_t bytes) {
  spent_bytes_ += bytes;
  Require(spent_bytes_ <= kMaxEvaluatedBytes, "references expand to more than the limit of ",
          kMaxEvaluatedBytes, " bytes");
}

}  // namespace gs::framework
