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
    list(APPEND unit_tests ${name})
endforeach()

# The longest start first, so that no core is left waiting for one.
set_tests_properties(test_faults test_trees PROPERTIES COST 100)

target_link_options(test_faults PRIVATE LINKER:--wrap=calloc,--wrap=realloc,--wrap=write,--wrap=fsync,--wrap=rename)
target_link_options(test_model PRIVATE LINKER:--wrap=calloc,--wrap=realloc)
target_compile_definitions(test_model PRIVATE SAVED_RUNS="${CMAKE_CURRENT_SOURCE_DIR}/saved_runs")
target_compile_options(test_packed PRIVATE -Wno-psabi)

add_library(op_bench OBJECT unit/op_bench.c unit/wide_kernels.c)
target_link_libraries(op_bench PUBLIC test_support)
target_link_libraries(test_ops PRIVATE op_bench)
target_link_libraries(test_sample_ops PRIVATE op_bench)
# Optimising vectors that are wider than the registers takes the compiler minutes.
set_source_files_properties(unit/wide_kernels.c PROPERTIES COMPILE_OPTIONS "-Wno-psabi;-O0")

file(GLOB case_sources CONFIGURE_DEPENDS unit/*_cases.c)
add_executable(gpu_ops unit/gpu_ops.c ${case_sources})
target_link_libraries(gpu_ops PRIVATE test_support snug_objects)

add_executable(gpu_options unit/gpu_options.c)
target_link_libraries(gpu_options PRIVATE test_support snug_objects)

# Each folder of `drivers` shows the loader one of them, and hides the machine's own.
set(drivers "${PROJECT_BINARY_DIR}/drivers")
file(MAKE_DIRECTORY ${drivers}/none ${drivers}/cuda)
file(WRITE ${drivers}/pocl/pocl.icd "libpocl.so.2\n")
find_library(OCLGRIND oclgrind-rt-icd PATH_SUFFIXES oclgrind)
file(WRITE ${drivers}/oclgrind/oclgrind.icd "${OCLGRIND}\n")

# The executor checks every access itself, and the sanitisers would make it many times slower.
file(GLOB ptx_sources CONFIGURE_DEPENDS ptx/*.c gpu_cost/*.c)
add_library(ptx OBJECT ${ptx_sources})
target_compile_options(ptx PRIVATE -O3 -g1 -fno-sanitize=all -fno-strict-aliasing)
target_link_libraries(test_ptx PRIVATE ptx)
target_compile_definitions(test_ptx PRIVATE KERNEL_FOLDER="${PROJECT_BINARY_DIR}/kernels")

file(GLOB fake_cuda_sources CONFIGURE_DEPENDS fake_cuda/*.c)
add_library(fake_cuda MODULE ${fake_cuda_sources})
target_include_directories(fake_cuda PRIVATE $<TARGET_PROPERTY:snug_objects,INCLUDE_DIRECTORIES>)
target_compile_options(fake_cuda PRIVATE -O3 -fno-sanitize=all -fno-strict-aliasing)
target_link_libraries(fake_cuda PRIVATE ptx Threads::Threads m)
foreach(name libcuda.so.1 libnvidia-ml.so.1 libcublas.so.13 libnccl.so.2)
    file(CREATE_LINK ../../tests/libfake_cuda.so ${drivers}/cuda/${name} SYMBOLIC)
endforeach()

foreach(name test_machine test_fake_cublas)
    target_compile_definitions(${name} PRIVATE FAKE_CUDA="${drivers}/cuda/libcuda.so.1")
endforeach()

function(add_gpu_test name api device rounds)
    add_test(NAME ops_on_${name} COMMAND gpu_ops ${api} ${device} ${rounds} ${only_precision})
    add_test(NAME options_on_${name} COMMAND gpu_options ${api} ${device} ${rounds})
    set_tests_properties(ops_on_${name} options_on_${name} PROPERTIES ENVIRONMENT "${ARGN}")
endfunction()
# The compilers inside PoCL and Oclgrind leak.
set(leaky ASAN_OPTIONS=detect_leaks=0)
set(fake LD_LIBRARY_PATH=${drivers}/cuda CUDA_VISIBLE_DEVICES=0)
# PoCL takes a minute to compile the kernels, so all builds share its cache.
add_gpu_test(pocl opencl pthread 12 OCL_ICD_VENDORS=${drivers}/pocl
             POCL_CACHE_DIR=${PROJECT_SOURCE_DIR}/.deps/pocl-cache ${leaky})
# Oclgrind is slow, and a kernel's race is the same in any precision, and under the host's sanitisers.
if(NOT SNUG_SANITIZE)
    set(only_precision fp16)
    add_gpu_test(oclgrind opencl Oclgrind 2 OCL_ICD_VENDORS=${drivers}/oclgrind OCLGRIND_DATA_RACES=1
                 OCLGRIND_LOG=${drivers}/oclgrind.log ${leaky})
    unset(only_precision)
endif()
add_gpu_test(fake_cuda cuda double 12 ${fake})
add_gpu_test(fake_cuda_without_cublas cuda double 12 ${fake} SNUG_CUBLAS_LIBRARY=none)
# An older card takes the other images.
add_gpu_test(fake_cuda_sm_75 cuda double 12 ${fake} FAKE_CUDA_CARDS=double,7.5,15360,15000)

foreach(example train_and_predict own_arrays own_layers option_arrays open_model predict_rows)
    add_executable(${example} ../examples/${example}.c)
    target_link_libraries(${example} PRIVATE snug m)
endforeach()

if(SNUG_SANITIZE_THREADS)
    add_executable(deliberate_race unit/deliberate_race.c)
    target_link_libraries(deliberate_race PRIVATE snug_objects)
    # Unoptimised and instrumented, these would take minutes to run. The library's own sets have the same source.
    set_property(SOURCE unit/wide_kernels.c APPEND PROPERTY COMPILE_OPTIONS -fno-sanitize=thread)
    list(REMOVE_ITEM unit_tests test_faults)
    add_custom_target(race_checks DEPENDS ${unit_tests} deliberate_race snug_command fake_cuda)
endif()
