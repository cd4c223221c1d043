cmake_minimum_required(VERSION 3.25)
project(tokenizer LANGUAGES C CXX)
find_package(Gearshift 0.4 REQUIRED COMPONENTS io)
gearshift_plugin_defaults()

find_package(simdjson REQUIRED)
find_library(PCRE2_LIBRARY pcre2-8)
find_library(UTF8PROC_LIBRARY utf8proc)
if(NOT PCRE2_LIBRARY OR NOT UTF8PROC_LIBRARY)
  message(WARNING "The tokenizer plugin is left out: it needs libpcre2-dev and libutf8proc-dev")
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS jinja/*.cpp models/*.cpp readers/*.cpp stages/*.cpp unicode/*.cpp)
gearshift_add_testable_plugin(tokenizer
  SOURCES chat.cpp detokenizer.cpp tokenizer.cpp ${sources}
  LIBRARIES Gearshift::io simdjson::simdjson ${PCRE2_LIBRARY} ${UTF8PROC_LIBRARY})
