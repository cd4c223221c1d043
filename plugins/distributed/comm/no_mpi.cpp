// Takes the place of the MPI sources where MPI is not installed.
#include "comm/fabric.hpp"
#include "gearshift/cpp/error.hpp"

namespace gs::distributed {

std::unique_ptr<Fabric> OpenFabric(const CommSettings& /*settings*/) {
  Fail(GS_UNSUPPORTED,
       "ranks need MPI, and this build has none; install Open MPI (on Debian, libopenmpi-dev and "
       "openmpi-bin) and build again");
}

}  // namespace gs::distributed
