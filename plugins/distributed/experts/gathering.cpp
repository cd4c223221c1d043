#include "experts/gathering.hpp"

#include <algorithm>

namespace gs::distributed {

std::vector<std::string> GatherTexts(gs::Communicator& ranks, std::string_view text) {
  std::vector<std::string> texts;
  for (const gs_bytes part : ranks.AllGather(std::as_bytes(std::span(text)))) {
    const std::span<const char> letters = PartAs<char>(part);
    texts.emplace_back(letters.begin(), letters.end());
  }
  return texts;
}

void FailTogether(gs::Communicator& ranks, const gs_status* failure) {
  // The first byte is the code.
  const std::vector<std::string> reports = GatherTexts(
      ranks, failure != nullptr ? StrCat(static_cast<char>(failure->code), failure->message) : "");
  const auto first = std::ranges::find_if_not(reports, &std::string::empty);
  if (first == reports.end()) return;
  const bool is_shared = std::ranges::count(reports, *first) == std::ssize(reports);
  Fail(static_cast<unsigned char>(first->front()),
       is_shared ? "" : StrCat("rank ", first - reports.begin(), ": "), first->substr(1));
}

void RequireAgreement(gs::Communicator& ranks, std::string_view subject, std::string_view value,
                      std::string_view source) {
  const std::vector<std::string> values = GatherTexts(ranks, value);
  const auto last_same = std::ranges::adjacent_find(values, std::not_equal_to());
  if (last_same == values.end()) return;
  const size_t other = last_same - values.begin() + 1;
  const std::vector<std::string> sides =
      GatherTexts(ranks, source.empty() ? StrCat(value) : StrCat(source, " (", value, ")"));
  Fail(GS_INVALID_ARGUMENT, "config_mismatch: the ranks disagree on ", subject, ": rank 0 has ",
       sides[0], ", but rank ", other, " has ", sides[other]);
}

}  // namespace gs::distributed
