# The project with which cubuild asks for packages. cubuild writes the calls in packages.cmake, and
# those in probes.cmake if it wants to know what targets mean.
cmake_minimum_required(VERSION 3.21...4.0)
project(question LANGUAGES ${CUBUILD_LANGUAGES})

function(cubuild_say key)
  foreach(value IN LISTS ARGN)
    file(APPEND "${CMAKE_BINARY_DIR}/answer.txt" "${key} ${value}\n")
  endforeach()
endfunction()

include("${CMAKE_SOURCE_DIR}/find.cmake")
include("${CMAKE_SOURCE_DIR}/probe.cmake")

if(CUBUILD_ENABLE_CUDA)
  # cubuild has tried this compiler already.
  set(CMAKE_CUDA_ABI_COMPILED TRUE)
  set(CMAKE_CUDA_COMPILER_WORKS TRUE)
  set(cubuild_flags "${CMAKE_CUDA_FLAGS}")
  string(APPEND CMAKE_CUDA_FLAGS " ${CUBUILD_FLAGS_TO_IDENTIFY}")
  enable_language(CUDA)
  set(CMAKE_CUDA_FLAGS "${cubuild_flags}")
  # The skipped test would have found these, since the driver of C++ also links CUDA.
  foreach(cubuild_name IN ITEMS IMPLICIT_LINK_LIBRARIES IMPLICIT_LINK_DIRECTORIES SIZEOF_DATA_PTR)
    list(APPEND CMAKE_CUDA_${cubuild_name} ${CMAKE_CXX_${cubuild_name}})
  endforeach()
endif()
if(CUBUILD_FIND_TOOLKIT)
  find_package(CUDAToolkit QUIET)
elseif(CUBUILD_MAY_RETRY)
  cubuild_say(may-retry yes)
endif()

# ask.cmake looks for these two commands in CMake's trace.
set(cubuild_search begun)
include("${CMAKE_SOURCE_DIR}/packages.cmake")
set(cubuild_search ended)

cubuild_say_sought()
include("${CMAKE_SOURCE_DIR}/probes.cmake")
