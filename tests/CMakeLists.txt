pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)

# Test programs lie beside libsnug, where the link to the wheels is.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

add_library(test_support OBJECT unit/support.c)
target_link_libraries(test_support PUBLIC snug_objects PkgConfig::CMOCKA)
target_compile_definitions(test_support PRIVATE DEFAULT_REAL_DATA="${PROJECT_SOURCE_DIR}/../shared/data")

file(GLOB test_sources CONFIGURE_DEPENDS unit/test_*.c)
foreach(source ${test_sources})
    get_filename_component(name ${source} NAME_WE)
    add_executable(${name} ${source})
    target_link_libraries(${name} PRIVATE test_support snug_objects)
    add_test(NAME ${name} COMMAND ${name})
endforeach()

target_link_options(test_faults PRIVATE LINKER:--wrap=calloc,--wrap=realloc,--wrap=write,--wrap=fsync,--wrap=rename)

target_sources(test_ops PRIVATE unit/wide_kernels.c)

foreach(example train_and_predict own_arrays)
    add_executable(${example} ../examples/${example}.c)
    target_link_libraries(${example} PRIVATE snug m)
endforeach()
