#include "report/chapters.hpp"

#include <algorithm>
#include <exception>
#include <functional>

#include "store/progress.hpp"

namespace gs::hotspot {
namespace {

constexpr size_t kMostChapters = 32;

bool IsChosen(const Dataset& dataset, const Choice& choice) {
  return !choice.Among({dataset}).empty();
}

// The chosen ones come first, so that they are never the ones left out.
std::vector<Dataset> DatasetsToShow(const Host& host, const Input& input, const Choice& choice) {
  std::vector<Dataset> chosen = choice.Among(input.datasets());
  if (chosen.empty()) choice.FailAmong(input.path(), input.datasets());
  for (const Dataset& dataset : input.datasets()) {
    if (!IsChosen(dataset, choice)) chosen.push_back(dataset);
  }
  // Each map on the page goes by experts.
  for (const Dataset& dataset : chosen) {
    if (!dataset.IsUnplaced()) continue;
    host.Log(GS_LOG_WARNING, "leaving out ", dataset.Name(), ", whose slots' experts are unknown");
  }
  std::erase_if(chosen, std::mem_fn(&Dataset::IsUnplaced));
  Require(!choice.Among(chosen).empty(), input.path(),
          ": it does not tell which expert each slot held. Read the dump with --recorded-under "
          "FILE, or with --recorded-under none if the server had no placement file");
  if (chosen.size() > kMostChapters) {
    host.Log(GS_LOG_WARNING, "the report holds ", kMostChapters, " of the ", chosen.size(),
             " labels and stages; --label puts another one first");
    chosen.resize(kMostChapters);
  }
  return chosen;
}

std::string AdviceWithoutOptions(const Dataset& dataset) {
  if (!dataset.load) {
    return "It came without load, so its balance is unknown. To judge it, give it as --from or "
           "--placement to a report on a dump.";
  }
  if (dataset.load->kind == GS_COLUMNS_RANK_TIME) {
    return "These are times in the experts' kernels, from a profiler. They show slow ranks; "
           "planning needs a dump of expert load.";
  }
  if (dataset.load->is_timed()) {
    return "These are each expert's times, from a profile. Planning needs the routing counts that "
           "--record-load takes.";
  }
  if ((dataset.load->flags & GS_LOAD_MOVED) != 0) {
    return "Its counters were reset, so experts may have moved from the slots shown here. If none "
           "did, say so with --recorded-under.";
  }
  if (!dataset.CanPlan()) {
    return "This is a partial dump: only the ranks that it holds are shown, and nothing can be "
           "planned from it.";
  }
  return "The dump does not tell its ranks. Add --ranks R --slots S, or --placement FILE, to see "
         "the load per rank and whether rebalancing is worth it.";
}

}  // namespace

std::vector<Chapter> GatherChapters(const Host& host, const Input& input, const Choice& choice,
                                    const ComparisonOptions& options) {
  const std::vector<Dataset> datasets = DatasetsToShow(host, input, choice);
  ProgressLog progress(host, "planning for the report");
  std::vector<Chapter> chapters;
  std::exception_ptr first_refusal;
  for (const Dataset& dataset : datasets) {
    progress.Report(static_cast<double>(chapters.size()) / static_cast<double>(datasets.size()));
    Chapter& chapter = chapters.emplace_back(Chapter{dataset, {}, AdviceWithoutOptions(dataset)});
    try {
      chapter.comparison = CompareOn(host, input, dataset, options);
    } catch (const Error& error) {
      if (!IsRefusal(error)) throw;
      if (!first_refusal) first_refusal = std::current_exception();
      if (dataset.CanPlan()) chapter.advice = StrCat("There is no plan: ", error.what(), ".");
    }
  }

  const auto opening = std::ranges::find_if(chapters, [&](const Chapter& chapter) {
    return chapter.comparison && IsChosen(chapter.dataset, choice);
  });
  if (opening != chapters.end()) {
    std::rotate(chapters.begin(), opening, opening + 1);
  } else if (options.asks_for_one()) {
    std::rethrow_exception(first_refusal);
  }
  return chapters;
}

}  // namespace gs::hotspot
