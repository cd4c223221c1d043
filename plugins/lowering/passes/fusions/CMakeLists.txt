# Each file makes its fusion known by itself. Nothing refers to it, so an archive would lose it.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(lowering_fusions OBJECT ${sources})
target_include_directories(lowering_fusions PRIVATE ../..)
target_link_libraries(lowering_fusions PRIVATE Gearshift::sdk)
target_sources(lowering_core INTERFACE $<TARGET_OBJECTS:lowering_fusions>)
