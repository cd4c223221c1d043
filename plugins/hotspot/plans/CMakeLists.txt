find_package(Threads REQUIRED)

hotspot_part(
  SOURCES
    assessment.cpp chance.cpp dispatch_option.cpp expert_zero.cpp hold_out.cpp layer_threads.cpp
    offers.cpp output_path.cpp placement_fit.cpp placement_writer.cpp plan_shape.cpp planner.cpp
    policy.cpp scoring.cpp service.cpp start.cpp steps.cpp summaries.cpp verdict.cpp verify_step.cpp
    workloads.cpp
  LIBRARIES hotspot_dumps hotspot_policies hotspot_store Threads::Threads)
