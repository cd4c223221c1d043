cmake_minimum_required(VERSION 3.25)
project(serve LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED COMPONENTS io steps)
gearshift_plugin_defaults()

find_package(Boost 1.74 CONFIG)
find_package(prometheus-cpp CONFIG)
if(NOT Boost_FOUND OR NOT prometheus-cpp_FOUND)
  message(WARNING "The serve plugin is left out: it needs Boost 1.74 and prometheus-cpp")
  return()
endif()
find_package(simdjson REQUIRED)

# Beast and Asio take as long to compile as all the rest, so they have a batch of their own.
file(GLOB network CONFIGURE_DEPENDS network/*.cpp)
add_library(serve_network OBJECT ${network})
target_include_directories(serve_network PRIVATE .)
target_link_libraries(serve_network PRIVATE Gearshift::io Boost::headers Threads::Threads)

gearshift_join_page(page POLICY "connect-src 'self'; img-src data:"
  SCRIPTS server.js history.js cards.js experts.js chat.js main.js)
configure_file(page/page.cpp.in page.cpp @ONLY)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(REMOVE_ITEM sources ${network})
gearshift_add_testable_plugin(serve
  SOURCES ${sources} "${CMAKE_CURRENT_BINARY_DIR}/page.cpp" $<TARGET_OBJECTS:serve_network>
  LIBRARIES Gearshift::steps prometheus-cpp::core simdjson::simdjson Threads::Threads)
