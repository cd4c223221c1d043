cmake_minimum_required(VERSION 3.25)
project(cpu LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED)
gearshift_plugin_defaults()

find_package(hwy CONFIG REQUIRED)

gearshift_add_testable_plugin(cpu
  SOURCES
    all_kernels.cpp
    attention/cache.cpp
    attention/core.cpp
    attention/fused.cpp
    attention/group_query.cpp
    attention/multi_head.cpp
    attention/packed.cpp
    attention/paged.cpp
    attention/paged_plan.cpp
    attention/paged_step.cpp
    attention/plain.cpp
    attention/recurrent.cpp
    attention/rotary.cpp
    attention/rotary_heads.cpp
    attention/standard.cpp
    backend/backend.cpp
    backend/machine.cpp
    backend/memory.cpp
    backend/team.cpp
    backend/thread_pool.cpp
    kernels/cast_loops.cpp
    kernels/elementwise/elementwise.cpp
    kernels/elementwise/fused_activations.cpp
    kernels/loop_nest.cpp
    kernels/movement/gather.cpp
    kernels/movement/generators.cpp
    kernels/movement/movement.cpp
    kernels/movement/padding.cpp
    kernels/movement/scatter.cpp
    kernels/movement/selection.cpp
    kernels/movement/transposition.cpp
    kernels/norms/image_norms.cpp
    kernels/norms/layer_norms.cpp
    kernels/norms/softmax.cpp
    kernels/plain_loops.cpp
    kernels/quantisation/byte_arithmetic.cpp
    kernels/quantisation/conversions.cpp
    kernels/quantisation/dynamic.cpp
    kernels/quantisation/small_casts.cpp
    kernels/random/random.cpp
    kernels/real_loops.cpp
    kernels/recurrent/gate_weights.cpp
    kernels/recurrent/recurrent.cpp
    kernels/reductions/algebra.cpp
    kernels/reductions/candidates.cpp
    kernels/reductions/lines.cpp
    kernels/reductions/loss.cpp
    kernels/reductions/reductions.cpp
    kernels/sampling/resampling.cpp
    kernels/sampling/resize.cpp
    kernels/sampling/sampling.cpp
    kernels/sequences/sequences.cpp
    kernels/signal/fft.cpp
    kernels/signal/filters.cpp
    kernels/signal/fourier.cpp
    kernels/windows/conv.cpp
    kernels/windows/convolution.cpp
    kernels/windows/filters.cpp
    kernels/windows/integer_conv.cpp
    kernels/windows/integer_filters.cpp
    kernels/windows/patches.cpp
    kernels/windows/pool.cpp
    kernels/windows/transposed.cpp
    kernels/windows/unpool.cpp
    kernels/windows/winograd.cpp
    moe/expert.cpp
    moe/feature.cpp
    moe/held_experts.cpp
    moe/kernel.cpp
    moe/layer.cpp
    moe/routing.cpp
    moe/schedule.cpp
    products/block_linear.cpp
    products/gemm.cpp
    products/integer_matmul.cpp
    products/integer_matrix.cpp
    products/linear.cpp
    products/linear_tail.cpp
    products/matmul.cpp
    products/narrow/model_weights.cpp
    products/narrow/stored.cpp
    products/narrow/weight_form.cpp
    products/narrow/weight_format.cpp
    products/wide_matmul.cpp
    simd/instruction_set.cpp
  LIBRARIES hwy::hwy Threads::Threads)

# Highway builds the vectors in simd/instruction_set.hpp and no others, and its baseline is the scalar
# target whatever the compiler.
target_compile_definitions(cpu_core PUBLIC
  HWY_COMPILE_ALL_ATTAINABLE
  HWY_BROKEN_EMU128=1
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_SVE|HWY_SVE2|HWY_SVE_256|HWY_SVE2_128)")

# Highway's NEON functions are marked as needing the crypto extension, and so cannot be inlined into
# a constructor that the compiler writes. The flag adds no instruction to the code.
if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
  target_compile_options(cpu_core PUBLIC -march=armv8-a+crypto)
endif()

# Adds files that Highway compiles once per instruction set. Each includes itself, so it cannot be
# merged with others. Products are fused only where the code says so, which keeps a result the same
# in every tile and tail that computes it.
function(gearshift_simd_sources target)
  target_sources(${target} PRIVATE ${ARGN})
  set_source_files_properties(${ARGN} TARGET_DIRECTORY ${target} PROPERTIES
    SKIP_UNITY_BUILD_INCLUSION ON
    COMPILE_OPTIONS "$<$<CONFIG:Release>:-O3>;-ffp-contract=off")
endfunction()

file(GLOB weight_formats CONFIGURE_DEPENDS products/formats/*.cpp)
gearshift_simd_sources(cpu_core
  ${weight_formats}
  attention/routines.cpp
  kernels/index_loops.cpp
  kernels/movement/turning_loops.cpp
  kernels/quantisation/code_loops.cpp
  kernels/recurrent/cells.cpp
  kernels/rows.cpp
  kernels/signal/butterflies.cpp
  kernels/vector_loops.cpp
  kernels/windows/folding.cpp
  kernels/windows/integer_routines.cpp
  kernels/windows/routines.cpp
  moe/routines.cpp
  products/blocks/packed_block.cpp
  products/narrow/integer_product.cpp
  products/routines.cpp
  products/wide_loops.cpp)
