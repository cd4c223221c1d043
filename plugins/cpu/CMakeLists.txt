find_package(hwy CONFIG REQUIRED)

gearshift_builtin_plugin(cpu
  SOURCES
    backend/backend.cpp
    backend/machine.cpp
    backend/memory.cpp
    backend/team.cpp
    backend/thread_pool.cpp
    gemm/gemm.cpp
    moe/expert.cpp
    moe/feature.cpp
    moe/held_experts.cpp
    moe/kernel.cpp
    moe/layer.cpp
    moe/routing.cpp
    moe/schedule.cpp
    quantised/conversions.cpp
    quantised/dynamic.cpp
    quantised/integer_matmul.cpp
    quantised/model_weights.cpp
    quantised/stored.cpp
    quantised/weight_form.cpp
    simd/instruction_set.cpp
    tuned/fused_activations.cpp
    tuned/linear.cpp
    tuned/linear_tail.cpp
    tuned/matmul.cpp
    tuned/norm.cpp
    tuned/softmax.cpp
  LIBRARIES hwy::hwy Threads::Threads)

# Highway builds the sets in simd/instruction_set.hpp and no others, and its baseline is the scalar
# target whatever the compiler.
target_compile_definitions(cpu_core PUBLIC
  HWY_COMPILE_ALL_ATTAINABLE
  HWY_BROKEN_EMU128=1
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

# Adds files that Highway compiles once per instruction set. Each includes itself, so it cannot be
# merged with others. Products are fused only where the code says so, which keeps a result the same
# in every tile and tail that computes it.
function(gearshift_simd_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target} PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-ffp-contract=off")
endfunction()

gearshift_simd_sources(cpu_core gemm/routines.cpp moe/routines.cpp tuned/rows.cpp)

add_subdirectory(attention)
gearshift_simd_sources(cpu_core
  quantised/integer_product.cpp quantised/unpacking_product.cpp)

add_subdirectory(ops)
add_subdirectory(vision)
