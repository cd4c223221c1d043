// The gpu plugin's entry point.
#include "cuda/api.hpp"
#include "opencl/api.hpp"
#include "steps/steps.hpp"

// The build defines each as the address of its Api, or as null.
std::span<const gs::gpu::KnownApi> gs::gpu::KnownApis() {
  static constexpr KnownApi kKnown[] = {{"cuda", CUDA_API}, {"opencl", OPENCL_API}};
  return kKnown;
}

GS_PLUGIN(gs::OfferStep<gs::gpu::DevicesStep>("gpu.devices"),
          gs::OfferStep<gs::gpu::BandwidthStep>("gpu.bandwidth"))
