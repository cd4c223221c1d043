// The environment of a job that stays on this machine.
#include "launch/job_environment.hpp"

#include <unistd.h>

#include <map>

#include "gearshift/cpp/error.hpp"

namespace gs::distributed {
namespace {

// Each holds unless the user's environment sets it. Those that differ between the releases of Open
// MPI are left to the ranks, which know theirs.
constexpr std::pair<const char*, const char*> kLocalJobSettings[] = {
    {"OMPI_MCA_pml", "ob1"}, {"OMPI_MCA_btl", "self,vader"}, {"OMPI_MCA_mpi_yield_when_idle", "1"}};

// They choose the addresses that are connected to. Nothing listens on any but the loopback's, so
// here the user's settings, which are meant for a cluster, give way.
constexpr const char* kInterfaceSettings[] = {"OMPI_MCA_oob_tcp", "OMPI_MCA_btl_tcp"};

}  // namespace

std::vector<std::string> JobEnvironment(const LoopbackLibrary& loopback) {
  std::map<std::string, std::string> values;
  for (char** variable = environ; *variable != nullptr; ++variable) {
    const std::string_view text = *variable;
    const size_t sign = text.find('=');
    if (sign != std::string_view::npos) values.emplace(text.substr(0, sign), text.substr(sign + 1));
  }
  values.insert(std::begin(kLocalJobSettings), std::end(kLocalJobSettings));
  for (const char* component : kInterfaceSettings) {
    values[StrCat(component, "_if_include")] = "lo";
    values.erase(StrCat(component, "_if_exclude"));
  }
  // PMIx takes the loopback unless it is told otherwise, and its later releases warn if it is told.
  std::erase_if(values, [](const auto& each) {
    return each.first.starts_with("PMIX_MCA_ptl_") && each.first.find("_if_") != std::string::npos;
  });
  std::string& preloaded = values["LD_PRELOAD"];
  preloaded += StrCat(preloaded.empty() ? "" : ":", loopback.path());

  std::vector<std::string> variables;
  variables.reserve(values.size());
  for (const auto& [name, value] : values) variables.push_back(StrCat(name, '=', value));
  return variables;
}

}  // namespace gs::distributed
