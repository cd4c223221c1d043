hotspot_part(SOURCES
  annealing.cpp arrangement.cpp bounds.cpp descent.cpp groupings.cpp layer.cpp layout.cpp
  matching.cpp measures.cpp mending.cpp offers.cpp packing.cpp pair_search.cpp policies.cpp
  pressure.cpp swap_search.cpp)

# A fused multiply-add rounds differently, and a plan must not depend on the processor.
target_compile_options(hotspot_policies PRIVATE -ffp-contract=off)
