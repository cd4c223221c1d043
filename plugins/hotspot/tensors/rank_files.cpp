// For dumps that have a file for each rank.
#include "tensors/rank_files.hpp"

#include <algorithm>

#include "gearshift/cpp/error.hpp"

namespace gs::hotspot {

void RequireEachRankOnce(std::vector<RankFile> files) {
  std::ranges::sort(files);
  for (size_t rank = 0; rank < files.size(); ++rank) {
    const RankFile& file = files[rank];
    Require(file.rank <= rank, "rank ", rank, " is missing, although ", file.path, " is rank ",
            file.rank, "; put the files of all ranks together");
    if (file.rank < rank) {
      Fail(GS_INVALID_ARGUMENT, files[rank - 1].path, " and ", file.path, " are both rank ",
           file.rank, "; give each recording a folder of its own");
    }
  }
}

}  // namespace gs::hotspot
