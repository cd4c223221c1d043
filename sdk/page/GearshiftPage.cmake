# gearshift_join_page(FOLDER SCRIPTS file... [POLICY text])
#
# Joins FOLDER's index.html, style.css and scripts into one document that fetches nothing, and sets
# `page` to it, and `page_policy` to its Content-Security-Policy, to which POLICY is added.
# index.html takes them as @style@, @script@ and @page_policy@. The style and the scripts of this
# folder come first, and all scripts share one scope. They are for Gearshift's own pages, and may
# change in any release.
function(gearshift_join_page folder)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "POLICY" "SCRIPTS")
  set(shared dom.js format.js axes.js views.js colours.js heat_map.js)
  list(TRANSFORM shared PREPEND "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/")
  list(TRANSFORM arg_SCRIPTS PREPEND ${folder}/)
  _gearshift_join_files(script ${shared} ${arg_SCRIPTS})
  string(PREPEND script "\"use strict\";")
  _gearshift_join_files(style "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/page.css" ${folder}/style.css)
  _gearshift_join_files(page ${folder}/index.html)

  _gearshift_policy_hash("${script}" script_hash)
  _gearshift_policy_hash("${style}" style_hash)
  set(page_policy "default-src 'none'; script-src '${script_hash}'; style-src '${style_hash}'; \
base-uri 'none'; form-action 'none'; require-trusted-types-for 'script'")
  if(DEFINED arg_POLICY)
    string(APPEND page_policy "; ${arg_POLICY}")
  endif()
  string(CONFIGURE "${page}" page @ONLY)
  set(page "${page}" PARENT_SCOPE)
  set(page_policy "${page_policy}" PARENT_SCOPE)
endfunction()

function(_gearshift_join_files out_text)
  set(joined "")
  foreach(path IN LISTS ARGN)
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${path}")
    file(READ "${path}" text)
    string(APPEND joined "${text}")
  endforeach()
  set(${out_text} "${joined}" PARENT_SCOPE)
endfunction()

# The Content-Security-Policy admits the style and the script by their hashes, in Base64.
function(_gearshift_policy_hash text out_hash)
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
