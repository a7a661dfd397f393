# A libFuzzer program for each tests/fuzz/fuzz_*.c. The nets' kernels parse nothing and are slow to instrument.
# clang, unlike gcc, would stop at the end of an empty array, which is NULL + 0.
target_compile_options(snug_objects PRIVATE -fsanitize=fuzzer-no-link -fno-sanitize=pointer-overflow)
file(GLOB kernel_sets src/device/cpu/set_*.c)
set_property(SOURCE ${kernel_sets} APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=all)

add_library(fuzz_support OBJECT tests/fuzz/support.c tests/fuzz/mutator.c)
target_include_directories(fuzz_support PUBLIC $<TARGET_PROPERTY:snug_objects,INCLUDE_DIRECTORIES>)
target_compile_definitions(fuzz_support PUBLIC TESTS_FOLDER="${PROJECT_SOURCE_DIR}/tests")
target_link_libraries(fuzz_support PUBLIC snug_archive PkgConfig::DEPENDENCIES Threads::Threads ${CMAKE_DL_LIBS} m)

add_custom_target(fuzzers)
file(GLOB fuzz_sources CONFIGURE_DEPENDS tests/fuzz/fuzz_*.c)
foreach(source ${fuzz_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE fuzz_support)
    target_link_options(${name} PRIVATE -fsanitize=fuzzer)
    add_dependencies(fuzzers ${name})
endforeach()
