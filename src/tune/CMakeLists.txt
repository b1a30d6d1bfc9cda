# Apart from the operators, which read no file.
file(GLOB tune_sources CONFIGURE_DEPENDS *.cc)
add_library(bandloom_tune STATIC ${tune_sources})
bandloom_unite(bandloom_tune)
add_library(bandloom::tune ALIAS bandloom_tune)
set_target_properties(bandloom_tune PROPERTIES EXPORT_NAME tune)
target_include_directories(bandloom_tune PRIVATE ..)
target_link_libraries(bandloom_tune
  PUBLIC bandloom_formats PRIVATE $<BUILD_INTERFACE:nlohmann_json::nlohmann_json>)
