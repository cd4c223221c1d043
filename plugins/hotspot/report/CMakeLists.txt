# The document is cut in two where the data goes.
set(report ")page\";\nconstexpr std::string_view gs::hotspot::kPageAfterData = R\"page(")
gearshift_join_page(page SCRIPTS charts.js tables.js summary.js sections.js main.js)
set(page_source "${CMAKE_CURRENT_BINARY_DIR}/page.cpp")
file(CONFIGURE OUTPUT "${page_source}" @ONLY CONTENT [[
#include "report/page.hpp"
constexpr std::string_view gs::hotspot::kPageBeforeData = R"page(@page@)page";
]])

hotspot_part(
  SOURCES chapters.cpp comparison.cpp offers.cpp page_data.cpp report_step.cpp "${page_source}"
  LIBRARIES hotspot_plans hotspot_store)
