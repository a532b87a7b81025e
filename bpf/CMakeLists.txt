# The two programs that run in the kernel. They include nothing of the library, which loads them.
target_sources(cgp_objects PRIVATE device_filter.cpp)
if(NOT CGP_WITH_MEMORY_PROBE)
  return()
endif()

find_program(CGP_BPF_COMPILER clang DOC "The clang that compiles the memory probe")
if(NOT CGP_BPF_COMPILER)
  message(FATAL_ERROR "The memory probe needs clang 12 or later. Install it, or configure with "
                      "-DCGP_WITH_MEMORY_PROBE=OFF and get only upper bounds of memory peaks.")
endif()
if(CMAKE_CXX_BYTE_ORDER STREQUAL "BIG_ENDIAN")
  set(flags --target=bpfeb)
else()
  set(flags --target=bpfel)
endif()
# The BPF target knows no system folders, and linux/types.h needs the architecture's.
foreach(folder IN LISTS LIBBPF_INCLUDE_DIRS CMAKE_C_IMPLICIT_INCLUDE_DIRECTORIES)
  list(APPEND flags -idirafter${folder})
endforeach()
set(source ${CMAKE_CURRENT_SOURCE_DIR}/probe.bpf.c)
set(object ${CMAKE_CURRENT_BINARY_DIR}/probe.bpf.o)
# -g gives the BTF that libbpf relocates by. Version 1 of the instruction set runs on every kernel.
add_custom_command(OUTPUT ${object} DEPENDS ${source} probe_format.h VERBATIM
  COMMAND ${CGP_BPF_COMPILER} ${flags} -mcpu=v1 -O2 -g -Wall $<$<BOOL:${CGP_WERROR}>:-Werror>
          -ffile-prefix-map=${PROJECT_SOURCE_DIR}=. -fdebug-compilation-dir=. -c ${source} -o ${object}
  COMMAND_EXPAND_LISTS)
add_custom_target(cgp_probe DEPENDS ${object})
add_dependencies(cgp_objects cgp_probe)
# Link-time optimisation could part the assembler's labels from the code that uses them.
set_source_files_properties(../libcgplugin/src/probe/load.cpp TARGET_DIRECTORY cgp_objects PROPERTIES
  OBJECT_DEPENDS ${object} COMPILE_OPTIONS -fno-lto COMPILE_DEFINITIONS CGP_PROBE_OBJECT="${object}")
