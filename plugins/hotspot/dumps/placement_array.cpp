// A placement as [layers, slots]: SGLang's in a .pt file, or EPLB's phy2log saved on its own.
#include <cmath>

#include "arrays/torch_file.hpp"
#include "dumps/placement_formats.hpp"
#include "gearshift/io/files.hpp"
#include "gearshift/io/npy.hpp"

namespace gs::hotspot {
namespace {

Placement PlacementOfArray(const ExpertWindows& ids) {
  Require(!ids.has_window_axis, "it has 3 axes; expected [layers, slots]");
  Placement placement{.layers = ids.layers, .ranks = 1, .slots = ids.experts};
  ids.for_each([&](std::span<const double> matrix) {
    for (const double id : matrix) {
      const size_t cell = placement.experts.size();
      Require(id == std::floor(id) && id >= 0 && id < static_cast<double>(placement.slots), "row ",
              cell / placement.slots, ", column ", cell % placement.slots, ": ", id,
              " cannot be an expert in a layer of ", placement.slots, " slots");
      placement.experts.push_back(static_cast<int32_t>(id));
    }
  });
  return placement;
}

// SGLang takes lists as well as a tensor.
Placement PlacementOfLists(const Pickle& pickle, PickleValue map) {
  const std::span<const PickleValue> rows = pickle.Sequence(map, "it");
  const size_t slots = rows.empty() ? 0 : pickle.Sequence(rows[0], "a row").size();
  Require(slots > 0, "the list is empty");
  Require(rows.size() * slots <= GS_MAX_LOAD_CELLS, "a placement may have at most ",
          GS_MAX_LOAD_CELLS, " slots in all layers");
  std::vector<double> ids;
  for (const PickleValue row : rows) {
    const std::span<const PickleValue> items = pickle.Sequence(row, "a row");
    Require(items.size() == slots, "row ", ids.size() / slots, " has ", items.size(),
            " slots, but the first has ", slots);
    for (const PickleValue id : items) {
      ids.push_back(static_cast<double>(Pickle::Integer(id, "an expert")));
    }
  }
  return PlacementOfArray(ExpertWindows::Of(ids, rows.size(), slots));
}

Placement ReadTorchPlacement(const std::string& path) {
  TorchFile file(path);
  const Pickle pickle = file.ReadPickle();
  const auto read = [&](PickleValue map) {
    return TorchFile::IsTensor(map) ? PlacementOfArray(file.Windows(file.Tensor(pickle, map)))
                                    : PlacementOfLists(pickle, map);
  };
  // The second is that of the recorder's files in the modes per_pass and per_token.
  for (const std::string_view key : {kSglangMapKey, kSglangRecordedMapKey}) {
    if (const std::optional<PickleValue> map = pickle.Find(pickle.root(), key)) {
      return WithContext([&] { return read(*map); }, key);
    }
  }
  Require(pickle.root().kind != PickleValue::kDict, "this is no placement: it has no '",
          kSglangMapKey, "'");
  return read(pickle.root());
}

}  // namespace

PlacementFile ReadArrayPlacement(const std::string& path, std::string_view head) {
  const auto read = [&] {
    if (IsZip(head)) return ReadTorchPlacement(path);
    return PlacementOfArray(BareWindowsOf(DecodeNpy(ReadFile(path, kMaxNpyBytes))));
  };
  PlacementFile file;
  file.path = path;
  file.format = PlacementFile::Format::kSglang;
  file.placement = WithContext(read, path);
  return file;
}

}  // namespace gs::hotspot
