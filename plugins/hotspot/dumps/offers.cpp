#include "offers.hpp"

#include "dumps/readers.hpp"

namespace gs::hotspot {

std::vector<gs_offer> DumpOffers() {
  return {OfferLoadReader<MindieReader>("load_reader.mindie"),
          OfferLoadReader<PlacementReader>("load_reader.placement"),
          OfferLoadReader<SglangJsonReader>("load_reader.sglang_json"),
          OfferLoadReader<SglangCsvReader>("load_reader.sglang_csv"),
          OfferLoadReader<JsonListReader>("load_reader.json"),
          OfferLoadReader<RouteLinesReader>("load_reader.route_lines"),
          OfferLoadReader<MatrixCsvReader>("load_reader.csv")};
}

}  // namespace gs::hotspot
