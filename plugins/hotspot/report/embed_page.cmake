# Joins the files of page/ into one document, and that into a C++ source.

# The Content-Security-Policy admits the style and the script by their hashes, in Base64.
function(policy_hash text out_hash)
  set(alphabet ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/)
  string(SHA256 hex "${text}")
  set(base64 "")
  foreach(offset RANGE 0 63 3) # Three hexadecimal digits make two characters.
    string(SUBSTRING "${hex}00" ${offset} 3 digits)
    foreach(sextet "0x${digits} >> 6" "0x${digits} & 63")
      math(EXPR index "${sextet}")
      string(SUBSTRING ${alphabet} ${index} 1 character)
      string(APPEND base64 ${character})
    endforeach()
  endforeach()
  string(SUBSTRING ${base64} 0 43 base64)
  set(${out_hash} "sha256-${base64}=" PARENT_SCOPE)
endfunction()

function(read_page_file name out_text)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS page/${name})
  file(READ page/${name} text)
  set(${out_text} "${text}" PARENT_SCOPE)
endfunction()

# embed_page(OUTPUT SCRIPT...): the scripts share one scope, and run in this order.
function(embed_page output)
  set(script "\"use strict\";\n")
  foreach(name IN LISTS ARGN)
    read_page_file(${name} text)
    string(APPEND script "\n${text}")
  endforeach()
  read_page_file(style.css style)
  read_page_file(index.html page)
  policy_hash("${script}" script_hash)
  policy_hash("${style}" style_hash)

  set(report ")page\";\nconstexpr std::string_view gs::hotspot::kPageAfterData = R\"page(")
  string(CONFIGURE "${page}" page @ONLY)
  file(CONFIGURE OUTPUT "${output}" @ONLY CONTENT [[
#include "report/page.hpp"
constexpr std::string_view gs::hotspot::kPageBeforeData = R"page(@page@)page";
]])
endfunction()
