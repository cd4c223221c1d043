// What the names in a table's header say about their columns.
#include "dumps/column_names.hpp"

#include <algorithm>
#include <bit>
#include <charconv>
#include <map>

#include "dumps/csv_number.hpp"
#include "dumps/csv_reader.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {
namespace {

using NamePositions = std::vector<size_t>;

// Lowercase letters alone, with # for each number.
std::string PatternOfName(std::string_view name) {
  std::string pattern;
  bool in_number = false;
  for (const char c : Lowercase(name)) {
    if (IsLetter(c)) pattern += c;
    if (IsDigit(c) && !in_number) pattern += '#';
    in_number = IsDigit(c);
  }
  return pattern;
}

bool HasStem(std::string_view name, std::initializer_list<std::string_view> stems) {
  const std::string pattern = PatternOfName(name);
  return std::ranges::any_of(stems, [&](std::string_view stem) {
    return pattern.starts_with(stem) &&
           IsOneOf(pattern.substr(stem.size()), {"", "id", "idx", "index", "no", "num", "number"});
  });
}

bool NamesSharedExpert(std::string_view name) {
  return Lowercase(name).find("share") != std::string::npos;
}

bool NamesSomethingElse(std::string_view name) {
  const std::string pattern = PatternOfName(name);
  constexpr std::string_view kStarts[] = {"step", "iter",   "time",  "batch", "total",  "top#",
                                          "topk", "seqlen", "stage", "phase", "entropy"};
  constexpr std::string_view kParts[] = {"token", "balance"};
  return NamesSharedExpert(name) || IsRoundName(name) || IsSummaryName(name) ||
         std::ranges::any_of(kStarts, [&](auto word) { return pattern.starts_with(word); }) ||
         std::ranges::any_of(kParts, [&](auto word) { return pattern.find(word) != pattern.npos; });
}

// The largest set of names that differ only in their numbers.
NamePositions LargestNumberedFamily(std::span<const std::string> names) {
  std::map<std::string, NamePositions> by_pattern;
  for (size_t i = 0; i < names.size(); ++i) {
    const std::string pattern = PatternOfName(names[i]);
    if (pattern.find('#') != pattern.npos && !NamesSharedExpert(names[i])) {
      by_pattern[pattern].push_back(i);
    }
  }
  NamePositions largest;
  for (const auto& [pattern, family] : by_pattern) {
    if (family.size() > largest.size()) largest = family;
  }
  for (const auto& [pattern, family] : by_pattern) {
    if (family.size() < 2 || family.size() < largest.size() || family == largest) continue;
    Fail(GS_INVALID_ARGUMENT, "the columns like ", Excerpt(names[largest[0]]), " and those like ",
         Excerpt(names[family[0]]), " could both be the experts' counts; keep one kind");
  }
  return largest;
}

// Names sorted as text put expert 10 before expert 2, and a pivot table leaves out idle experts.
NamePositions InOrderOfNumbers(std::span<const std::string> names, const NamePositions& family) {
  std::map<size_t, size_t> position_of;
  for (const size_t i : family) {
    const std::optional<size_t> number = NumberInLabel(names[i]);
    if (!number) return family;
    Require(position_of.emplace(*number, i).second, "two columns are named ", Excerpt(names[i]));
  }
  const bool lacks_first = family.size() >= 7 && std::has_single_bit(family.size() + 1);
  const size_t first = position_of.contains(0) || lacks_first ? 0 : 1;
  NamePositions ordered;
  for (const auto& [number, i] : position_of) {
    Require(number == first + ordered.size(), "there is no column like ", Excerpt(names[i]),
            " for expert ", first + ordered.size(), "; add one, with zeros if it had no load");
    ordered.push_back(i);
  }
  for (const std::string& name : names) {
    const std::optional<size_t> number = NumberInLabel(name);
    const bool is_next = number && (*number == first + ordered.size() || *number + 1 == first);
    Require(!is_next || NamesSomethingElse(name), "the column ", Excerpt(name),
            " may be an expert; name it like ", Excerpt(names[ordered[0]]), ", or remove it");
  }
  return ordered;
}

}  // namespace

bool IsLayerName(std::string_view name) {
  return HasStem(name, {"layer", "layername", "moelayer", "modellayer", "block", "层"});
}

bool IsExpertName(std::string_view name) {
  return HasStem(name, {"expert", "logicalexpert", "routedexpert", "selectedexpert", "专家"});
}

bool IsSlotName(std::string_view name) {
  return HasStem(name, {"slot", "globalslot", "physicalslot", "physicalexpert"});
}

bool IsTimeName(std::string_view name) {
  return HasStem(name, {"step", "globalstep", "iter", "iteration", "epoch", "window", "batch",
                        "pass", "forwardpass", "snapshot"});
}

bool IsRoundName(std::string_view name) {
  return IsTimeName(name) || HasStem(name, {"timestamp", "request", "req", "rank"});
}

bool IsCountName(std::string_view name) {
  return HasStem(name,
                 {"count", "counts", "cnt", "load", "hits", "hitcount", "freq", "frequency",
                  "activations", "activationcount", "expertcount", "expertcounts", "expertload",
                  "logicalcount", "selections", "selectioncount", "assignments", "次数"});
}

bool IsTokensName(std::string_view name) {
  return HasStem(name, {"tokens", "numtokens", "ntokens", "tokencount", "routedtokens",
                        "tokensrouted", "tokennum"});
}

bool IsAmountName(std::string_view name) {
  return HasStem(name, {"n", "value", "total", "totaltokens", "usage", "hotness", "workload"});
}

bool IsTokenName(std::string_view name) {
  return !IsTokensName(name) &&
         HasStem(name, {"token", "tokenpos", "tokenposition", "pos", "position"});
}

bool IsRouterWeightName(std::string_view name) {
  return HasStem(
      name, {"weight", "score", "prob", "gate", "routingweight", "routerweight", "topkweight"});
}

bool IsSummaryName(std::string_view cell) {
  if (cell.ends_with(':')) cell.remove_suffix(1);
  return IsOneOf(cell, {"total", "totals", "grand total", "subtotal", "sum", "all", "mean",
                        "average", "avg", "max", "min", "std"});
}

std::optional<size_t> NumberInLabel(std::string_view cell) {
  if (cell.ends_with(".0") && IsNumber(cell)) cell.remove_suffix(2);
  size_t number = 0;
  const auto [end, error] =
      std::from_chars(std::ranges::find_if(cell, IsDigit), cell.end(), number);
  if (error != std::errc() || cell.starts_with('-') || std::any_of(end, cell.end(), IsDigit)) {
    return std::nullopt;
  }
  return number;
}

std::vector<size_t> FindExpertNames(std::span<const std::string> names) {
  NamePositions possible;
  for (size_t i = 0; i < names.size(); ++i) {
    if (!NamesSomethingElse(names[i])) possible.push_back(i);
  }
  const NamePositions family = LargestNumberedFamily(names);
  const bool is_numbered = family.size() >= 2 && 2 * family.size() > possible.size();
  return is_numbered ? InOrderOfNumbers(names, family) : possible;
}

}  // namespace gs::hotspot
