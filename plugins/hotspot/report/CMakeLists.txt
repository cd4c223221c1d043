include(embed_page.cmake)

set(page_source "${CMAKE_CURRENT_BINARY_DIR}/page.cpp")
embed_page("${page_source}"
  dom.js format.js axes.js views.js colours.js heat_map.js charts.js tables.js summary.js
  sections.js main.js)

hotspot_part(
  SOURCES chapters.cpp comparison.cpp offers.cpp page_data.cpp report_step.cpp "${page_source}"
  LIBRARIES hotspot_plans hotspot_store)
