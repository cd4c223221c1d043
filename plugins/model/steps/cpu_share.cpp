// How many ranks share the CPUs of this one.
#include "steps/cpu_share.hpp"

#include <sched.h>
#include <sys/utsname.h>

#include <algorithm>

namespace gs::model {
namespace {

// The machine, and those of its CPUs that this process is bound to.
std::string NameOfCpus() {
  utsname machine{};
  uname(&machine);
  cpu_set_t cpus{};
  sched_getaffinity(0, sizeof(cpus), &cpus);
  return std::string(machine.nodename).append(reinterpret_cast<const char*>(&cpus), sizeof(cpus));
}

}  // namespace

size_t RanksOnSameCpus(Ranks& ranks) {
  const std::vector<Json> cpus = ranks.Gather(NameOfCpus());
  return std::ranges::count(cpus, cpus[ranks.rank()]);
}

}  // namespace gs::model
