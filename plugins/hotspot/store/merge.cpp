#include "store/merge.hpp"

#include "store/checks.hpp"
#include "store/input.hpp"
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

std::vector<Dataset> MergeIntoStore(Host host, const std::string& path, const Store& source) {
  std::vector<Dataset> merged;
  ChangeStore(host, path, [&](Store& store) {
    ProgressLog progress(host, "writing " + path);
    merged = MergeInto(store, source, progress);
  });
  return merged;
}

}  // namespace gs::hotspot
