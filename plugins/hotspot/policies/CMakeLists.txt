hotspot_part(SOURCES
  annealing.cpp arrangement.cpp bounds.cpp descent.cpp dispatch.cpp forecast.cpp groupings.cpp
  layer.cpp layout.cpp matching.cpp measures.cpp mending.cpp offers.cpp packing.cpp policies.cpp
  risk.cpp)

# A fused multiply-add rounds differently, and a plan must not depend on the processor.
target_compile_options(hotspot_policies PRIVATE -ffp-contract=off -fno-math-errno)
