# The script that cubuild runs. It configures the project in this folder, and writes what has come of
# that into answer.txt, as lines of a key and a value.
cmake_minimum_required(VERSION 3.21...4.0)

set(here "${CMAKE_CURRENT_LIST_DIR}")
set(scratch "${here}/scratch")
set(answer "${scratch}/answer.txt")

# Writes `key` before each line of `text`.
function(say_lines key text)
  string(REPLACE "\n" "\n${key} " text "${text}")
  file(APPEND "${answer}" "${key} ${text}\n")
endfunction()

# Sets `status`, `printed`, and `commands`, which are those that the packages have run.
function(configure)
  file(REMOVE_RECURSE "${scratch}")
  file(WRITE "${answer}" "")
  file(WRITE "${scratch}/.cmake/api/v1/query/codemodel-v2" "")
  file(WRITE "${scratch}/.cmake/api/v1/query/cmakeFiles-v1" "")
  execute_process(
    COMMAND "${CMAKE_COMMAND}" -S .. -B . -C ../variables.cmake --trace-redirect=trace.txt ${ARGN}
    WORKING_DIRECTORY "${scratch}"
    RESULT_VARIABLE status OUTPUT_VARIABLE printed ERROR_VARIABLE printed)
  if(NOT status MATCHES "^[0-9]+$")
    message(FATAL_ERROR "${CMAKE_COMMAND}: ${status}")
  endif()

  file(READ "${scratch}/trace.txt" trace)
  set(commands "")
  string(FIND "${trace}" "set(cubuild_search begun" start)
  if(NOT start EQUAL -1)
    string(SUBSTRING "${trace}" ${start} -1 commands)
    string(FIND "${commands}" "set(cubuild_search ended" length)
    string(SUBSTRING "${commands}" 0 ${length} commands)
    # Each command stands behind the path of its file and the number of its line.
    string(REGEX REPLACE "\n[^\n]*\\([0-9]+\\):  " "\n" commands "${commands}")
  endif()
  foreach(name IN ITEMS status printed commands)
    set(${name} "${${name}}" PARENT_SCOPE)
  endforeach()
endfunction()

configure()

# A package may count on what every CUDA project has done before it: enabling the language, and
# finding the toolkit. That takes seconds, so it is tried only once the package has refused.
file(STRINGS "${answer}" refusal REGEX "^refused ")
file(STRINGS "${answer}" may_retry REGEX "^may-retry ")
if(may_retry AND (refusal OR NOT status EQUAL 0) AND commands MATCHES "CUDA|Threads::")
  configure(-DCUBUILD_FIND_TOOLKIT=ON -DCUBUILD_ENABLE_CUDA=ON)
  say_lines(needs-cuda yes)
endif()

# A package can treat CUDA sources in a way of their own only by naming that language, or by asking
# for the language of a source or a project.
if(commands MATCHES "CUDA|cuda_|_LANG|DEVICE_LINK")
  say_lines(knows-languages yes)
endif()

# Cargo, Ninja and Make can be told of a variable only by its name.
string(REGEX MATCHALL "[^A-Za-z0-9_]ENV[{ ][A-Za-z_][A-Za-z0-9_]*[} ]" variables "${commands}")
list(TRANSFORM variables REPLACE "^.ENV.(.*).$" "\\1")
list(REMOVE_DUPLICATES variables)
foreach(variable IN LISTS variables)
  say_lines(variable "${variable}")
endforeach()

if(status EQUAL 0)
  include("${here}/reply.cmake")
else()
  say_lines(failed "${status}")
endif()
say_lines(printed "${printed}")
file(RENAME "${answer}" "${here}/answer.txt")
file(REMOVE_RECURSE "${scratch}")
