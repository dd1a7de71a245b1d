# Probes. Each is an empty target that stands for a user of some imported targets, and is never built.
# What CMake would pass to the tools for a probe is what those targets mean to that user.

# Comes between the search for packages and the first probe.
macro(cubuild_prepare_probes)
  # Many packages link this target, and leave it to their users to find it.
  if(NOT TARGET Threads::Threads)
    find_package(Threads QUIET)
  endif()
  # A package can change the language of a link, so no language may have flags of its own.
  foreach(cubuild_language IN ITEMS C CXX CUDA)
    foreach(cubuild_name IN ITEMS FLAGS FLAGS_DEBUG FLAGS_RELEASE STANDARD_LIBRARIES)
      set(CMAKE_${cubuild_language}_${cubuild_name} "")
    endforeach()
  endforeach()
  set(CMAKE_SKIP_RPATH ON)
  # The flags for a precompiled header or a module map would name a file in this temporary folder.
  set(CMAKE_DISABLE_PRECOMPILE_HEADERS ON)
  set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
  cubuild_show_device_links()
endmacro()

# The file API does not report device links. So a probe with the property CUBUILD_DEVICE_LINK gets the
# options for a device link on its host link, beside those that it has there anyway.
function(cubuild_show_device_links)
  get_directory_property(imported IMPORTED_TARGETS)
  get_directory_property(plain BUILDSYSTEM_TARGETS)
  foreach(target IN LISTS imported plain)
    get_target_property(options "${target}" INTERFACE_LINK_OPTIONS)
    if(options MATCHES "[$]<DEVICE_LINK:")
      string(REPLACE "$<DEVICE_LINK:" "$<HOST_LINK:" options "${options}")
      set_property(TARGET "${target}" APPEND PROPERTY INTERFACE_LINK_OPTIONS
        "$<$<BOOL:$<TARGET_PROPERTY:CUBUILD_DEVICE_LINK>>:${options}>")
      set(cubuild_has_device_links TRUE PARENT_SCOPE)
    endif()
  endforeach()
endfunction()

# Adds the probe `name`, unless one of its LIBRARIES is no target.
function(cubuild_probe name)
  cmake_parse_arguments(PARSE_ARGV 1 own "" "TYPE;STANDARD;C_STANDARD;C_EXTENSIONS" "SOURCES;LIBRARIES")
  foreach(library IN LISTS own_LIBRARIES)
    if(NOT TARGET "${library}")
      return()
    endif()
  endforeach()
  list(TRANSFORM own_SOURCES PREPEND "${CMAKE_BINARY_DIR}/")
  file(TOUCH ${own_SOURCES})
  cubuild_add_probe(${name})
  # The device link's options are what the second of these has beyond the first.
  if(cubuild_has_device_links AND own_TYPE MATCHES "EXECUTABLE|SHARED|MODULE")
    set(language CXX)
    if(CMAKE_CUDA_COMPILER_LOADED)
      set(language CUDA)
    endif()
    cubuild_add_probe(${name}_host LINKER_LANGUAGE ${language})
    cubuild_add_probe(${name}_device LINKER_LANGUAGE ${language} CUBUILD_DEVICE_LINK ON)
  endif()
endfunction()

# Takes the variables of cubuild_probe, and more properties as arguments.
function(cubuild_add_probe name)
  if(own_TYPE STREQUAL "EXECUTABLE")
    add_executable(${name} ${own_SOURCES})
  else()
    add_library(${name} ${own_TYPE} ${own_SOURCES})
  endif()
  target_link_libraries(${name} PRIVATE ${own_LIBRARIES})
  set_target_properties(${name} PROPERTIES
    CUDA_RUNTIME_LIBRARY None CUDA_RESOLVE_DEVICE_SYMBOLS OFF CUDA_ARCHITECTURES OFF
    CXX_EXTENSIONS OFF CUDA_EXTENSIONS OFF ${ARGN})
  # A standard that this release of CMake does not know would be an error.
  string(REPLACE 03 98 cxx_standard ${own_STANDARD})
  if("cxx_std_${cxx_standard}" IN_LIST CMAKE_CXX_COMPILE_FEATURES)
    set_property(TARGET ${name} PROPERTY CXX_STANDARD ${cxx_standard})
  endif()
  if("cuda_std_${own_STANDARD}" IN_LIST CMAKE_CUDA_COMPILE_FEATURES)
    set_property(TARGET ${name} PROPERTY CUDA_STANDARD ${own_STANDARD})
  endif()
  if("c_std_${own_C_STANDARD}" IN_LIST CMAKE_C_COMPILE_FEATURES)
    set_target_properties(${name} PROPERTIES C_STANDARD ${own_C_STANDARD} C_EXTENSIONS ${own_C_EXTENSIONS})
  endif()
endfunction()
