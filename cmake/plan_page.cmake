# Joins the files of cli/plan_page into one page, and gives it to the tool as `cli_plan_page`.
function(embed_plan_page)
  set(folder ${PROJECT_SOURCE_DIR}/cli/plan_page)
  file(GLOB parts CONFIGURE_DEPENDS ${folder}/*)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${parts})

  file(READ ${folder}/page.html page)
  foreach(part ${parts})
    get_filename_component(name ${part} NAME)
    file(READ ${part} text)
    string(REPLACE "@${name}@" "${text}" page "${page}")
  endforeach()

  string(HEX "${page}" digits)
  string(REGEX REPLACE "(..)" "0x\\1," bytes "${digits}")
  file(CONFIGURE OUTPUT plan_page.c CONTENT "const unsigned char cli_plan_page[] = {${bytes}0};\n")
  target_sources(cli_objects PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/plan_page.c)
endfunction()

embed_plan_page()
