// hotspot import. The source is read and checked in full before the store is locked.
#include "store/describe.hpp"
#include "store/merge.hpp"
#include "store/read_source.hpp"
#include "store/steps.hpp"
#include "store/store_file.hpp"

namespace gs::hotspot {

void ImportStep(const StepCall& call) {
  const std::string path = call.Text("path");
  const std::string store_path = call.Text("store");
  CheckStorePath(store_path);
  Require(!IsStore(path), path,
          ": this is a store already, which the other hotspot steps read as it is; import the dump "
          "that it came from");
  SourceContents source = ReadSource(call.host(), path, Choice::From(call), StatedIn(call));

  Replacing replacing{.advice = "Choose another --label, or give --replace"};
  if (call.Flag("replace")) replacing.AllowAll();
  const std::vector<Dataset> imported =
      MergeIntoStore(call.host(), store_path, *source.store, replacing);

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
