// The conformance plugin: what `gearshift plugins check` asks of each kind of feature.
#include "gearshift/cpp/plugin.hpp"

#include "suites.hpp"

namespace gs::conformance {
namespace {

const gs_conformance& Suites() {
  static const std::vector<const gs_check*> kChecks = [] {
    std::vector<const gs_check*> checks;
    for (const Suite suite :
         {TableSuite(), StepSuite(), OperatorSuite(), BackendSuite(), AbilitySuite(),
          ArchitectureSuite(), LoadReaderSuite(), PolicySuite()}) {
      for (const gs_check& check : suite) checks.push_back(&check);
    }
    return checks;
  }();
  static const gs_conformance kTable{sizeof(gs_conformance), kChecks.data(), kChecks.size()};
  return kTable;
}

}  // namespace
}  // namespace gs::conformance

GS_PLUGIN({"conformance.suites", GS_CONFORMANCE_ID, &gs::conformance::Suites()})
