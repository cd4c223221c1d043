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

bool HasSameLoadShape(const Dataset& a, const Dataset& b) {
  return a.load && b.load && a.windows == b.windows && a.load->kind == b.load->kind &&
         a.load->layers == b.load->layers && a.load->columns == b.load->columns;
}

bool PlaceAlike(const Placement& a, const Placement& b) {
  return a.ranks == b.ranks && a.slots == b.slots && a.shared_ranks == b.shared_ranks &&
         a.experts == b.experts;
}

// Data that is the same again loses nothing, and needs no leave.
void MakeRoom(Store& store, const std::string& path, Dataset stored, const Store& source,
              const Dataset& fresh, const Replacing& replacing) {
  if (fresh.load && stored.load &&
      !(HasSameLoadShape(fresh, stored) && store.HasSameWindows(source, fresh))) {
    replacing.CheckAllowed(path, stored, "load");
    // A placement that came with the old load says nothing about the new one.
    if (stored.placement_source == stored.load_source) {
      store.RemovePlacement(stored.label, stored.stage);
      stored.placement.reset();
    }
  }
  if (fresh.placement && stored.placement && !PlaceAlike(*fresh.placement, *stored.placement)) {
    replacing.CheckAllowed(path, stored, "a placement");
  }
  CheckFitsWhatStays(fresh, stored);
}

}  // namespace

void Replacing::CheckAllowed(const std::string& path, const Dataset& stored,
                             const char* part) const {
  Require(stages.contains(stored.stage), path, ": ", stored.Name(), " already has ", part,
          ", which would be lost. ", advice);
}

std::vector<Dataset> MergeIntoStore(Host host, const std::string& path, const Store& source,
                                    const Replacing& replacing) {
  std::vector<Dataset> merged;
  ChangeStore(host, path, [&](Store& store) {
    ProgressLog progress(host, "writing " + path);
    merged.clear();
    for (const Dataset& fresh : source.Datasets()) {
      const Choice same{fresh.label, fresh.stage};
      for (const Dataset& stored : same.Among(store.Datasets())) {
        MakeRoom(store, path, stored, source, fresh, replacing);
      }
      store.CopyFrom(source, fresh, progress);
      merged.push_back(same.Among(store.Datasets()).at(0));
    }
  });
  return merged;
}

}  // namespace gs::hotspot
