// hotspot import. The source is read and checked in full before the store is locked.
#include "store/checks.hpp"
#include "store/describe.hpp"
#include "store/read_source.hpp"
#include "store/steps.hpp"
#include "store/store_file.hpp"

namespace gs::hotspot {
namespace {

// Whichever of load and placement the import does not bring stays, and must fit the other.
void CheckFitsWhatStays(const Dataset& fresh, const Dataset& stored) {
  const std::optional<LoadShape>& load = fresh.load ? fresh.load : stored.load;
  const std::optional<Placement>& placement = fresh.placement ? fresh.placement : stored.placement;
  if (!load || !placement) return;
  try {
    CheckAgreement(*load, *placement);
  } catch (const Error& error) {
    Fail(error.code(), fresh.load ? fresh.load_source : fresh.placement_source, ": ", error.what(),
         ".\n  For ", stored.Name(), ", the store has the ", fresh.load ? "placement" : "load",
         " from ", fresh.load ? stored.placement_source : stored.load_source,
         ". Choose another --label, or drop that with `hotspot remove`.");
  }
}

// Returns the datasets that changed, as they are now.
std::vector<Dataset> MergeInto(Store& store, const Store& source, ProgressLog& progress) {
  std::vector<Dataset> merged;
  for (const Dataset& fresh : source.Datasets()) {
    const Choice same{fresh.label, fresh.stage};
    for (const Dataset& stored : same.Among(store.Datasets())) CheckFitsWhatStays(fresh, stored);
    store.CopyFrom(source, fresh, progress);
    merged.push_back(same.Among(store.Datasets()).at(0));
  }
  return merged;
}

}  // namespace

void ImportStep(const StepCall& call) {
  const std::string path = call.Text("path");
  const std::string store_path = call.Text("store");
  CheckStorePath(store_path);
  Require(!IsStore(path), path,
          ": this is a store already, which the other hotspot steps read as it is; import the dump "
          "that it came from");
  SourceContents source = ReadSource(call.host(), path, Choice::From(call));

  std::vector<Dataset> imported;
  ChangeStore(call.host(), store_path, [&](Store& store) {
    ProgressLog progress(call.host(), "writing " + store_path);
    imported = MergeInto(store, *source.store, progress);
  });

  for (const Dataset& dataset : imported) {
    if (!dataset.load || !dataset.placement || dataset.placement_source == path) continue;
    source.warnings.push_back(StrCat(dataset.Name(), " keeps its placement from ",
                                     dataset.placement_source, ", which now applies to this load"));
    call.host().Log(GS_LOG_WARNING, source.warnings.back());
  }
  SetResult(call, {{"store", store_path},
                   {"label", imported.at(0).label},
                   {"reader", source.reader},
                   {"datasets", DatasetsJson(imported)},
                   {"warnings", source.warnings}});
  call.SetSummary(StrCat("Imported into ", store_path, "\n", DatasetsTable(imported)));
}

}  // namespace gs::hotspot
