// The cuda plugin's entry point.
#include "cuda/api.hpp"
#include "device/tables.hpp"

GS_PLUGIN(gs::gpu::BackendOffers<gs::gpu::cuda::kApi>())
