// What `plugins check` found, for people and for scripts.
#include "check/findings.hpp"

#include "gearshift/cpp/error.hpp"
#include "gearshift/io/columns.hpp"

namespace gs::framework {
namespace {

const char* VerdictName(News verdict) {
  if (verdict == News::kPassed) return "passed";
  return verdict == News::kSkipped ? "skipped" : "failed";
}

// Checks with one verdict share a row, until one has a remark. Failures are spelt out afterwards.
std::string TableOfFindings(const Findings& findings) {
  std::vector<Strings> rows;
  bool is_open = false;
  for (const auto& [feature, check, verdict, message] : findings) {
    const bool has_remark = verdict != News::kFailed && !message.empty();
    const Strings row = {feature.empty() ? "the file" : feature, VerdictName(verdict),
                         has_remark ? StrCat(check, ": ", message) : check};
    if (is_open && !has_remark && rows.back()[0] == row[0] && rows.back()[1] == row[1]) {
      rows.back()[2] += ", " + check;
    } else {
      rows.push_back(row);
    }
    is_open = !has_remark;
  }
  return AlignColumns(rows);
}

}  // namespace

void Conclude(const std::string& path, const Findings& findings, Outcome& outcome) {
  Json checks = Json::array();
  Strings failures;
  for (const auto& [feature, check, verdict, message] : findings) {
    checks.push_back({{"feature", feature.empty() ? Json() : Json(feature)},
                      {"check", check},
                      {"verdict", VerdictName(verdict)},
                      {"message", message}});
    if (verdict != News::kFailed) continue;
    failures.push_back(
        StrCat(path, ": ", feature, feature.empty() ? "" : ": ", check, ": ", message));
  }
  const auto count = [&](News verdict) {
    return StrCat(std::ranges::count(findings, verdict, &Finding::verdict), ' ',
                  VerdictName(verdict));
  };
  const bool is_complete = std::ranges::count(findings, News::kSkipped, &Finding::verdict) == 0;
  outcome.result = {
      {"file", path}, {"passed", failures.empty()}, {"complete", is_complete}, {"checks", checks}};
  outcome.summary = StrCat(TableOfFindings(findings), '\n', path, ": ", count(News::kPassed), ", ",
                           count(News::kFailed), ", ", count(News::kSkipped), '\n');
  if (!failures.empty()) Fail(GS_FAILED, Join(failures, "\n"));
}

}  // namespace gs::framework
