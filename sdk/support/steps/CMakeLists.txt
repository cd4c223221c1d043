# What steps that run a model share. Their options are in ../../cmake/run_options.json.
add_library(gearshift_steps STATIC
  amounts.cpp gear_figures.cpp job.cpp load_recording.cpp openai_forms.cpp profiling.cpp ranks.cpp)
add_library(Gearshift::steps ALIAS gearshift_steps)
set_target_properties(gearshift_steps PROPERTIES EXPORT_NAME steps)
target_include_directories(gearshift_steps PUBLIC "$<BUILD_INTERFACE:${CMAKE_CURRENT_SOURCE_DIR}/include>")
target_link_libraries(gearshift_steps PUBLIC Gearshift::io)
