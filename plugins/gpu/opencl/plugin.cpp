// The opencl plugin's entry point.
#include "device/tables.hpp"
#include "opencl/api.hpp"

GS_PLUGIN(gs::gpu::BackendOffers<gs::gpu::opencl::kApi>())
