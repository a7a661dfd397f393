cmake_minimum_required(VERSION 3.18)
project(snug VERSION 0.1.0 LANGUAGES C)

option(SNUG_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(SNUG_SANITIZE_THREADS "Build with ThreadSanitizer" OFF)
option(SNUG_WERROR "Treat warnings as errors" OFF)
option(SNUG_TESTS "Build the tests, and compile ASSERT into the library" OFF)
set(SNUG_ENGINES_DIR "${PROJECT_SOURCE_DIR}/.deps/engines" CACHE PATH "Where the XGBoost, LightGBM and carquet wheels are unpacked")

if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

add_compile_definitions(_GNU_SOURCE)
# A fused multiply-add rounds differently, so contraction would make a model depend on the CPU that built it.
add_compile_options(-g -ffp-contract=off -fno-math-errno -fno-trapping-math -Wall -Wextra -Wconversion
                    -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers)
# A variable is called what its type is called, which GCC's plain -Wshadow counts as shadowing.
add_compile_options($<IF:$<C_COMPILER_ID:GNU>,-Wshadow=local,-Wshadow>)
if(SNUG_WERROR)
    add_compile_options(-Werror)
endif()
if(SNUG_SANITIZE)
    set(CMAKE_C_FLAGS_RELEASE -O1)
    add_compile_options(-fsanitize=address,undefined,float-cast-overflow -fno-sanitize-recover=all -fno-omit-frame-pointer
                        -g1)
    add_link_options(-fsanitize=address,undefined)
endif()
if(SNUG_SANITIZE_THREADS)
    set(CMAKE_C_FLAGS_RELEASE -O1)
    add_compile_options(-fsanitize=thread -g1)
    add_link_options(-fsanitize=thread)
endif()

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(DEPENDENCIES REQUIRED IMPORTED_TARGET expat jansson libjpeg libpng libprotobuf-c libutf8proc
                  minizip sqlite3 yaml-0.1 zlib)

find_path(OPENCL_HEADERS CL/cl.h REQUIRED PATHS /opt/homebrew/opt/opencl-headers/include /usr/local/opt/opencl-headers/include)

include(cmake/kernels.cmake)
include(cmake/onnx.cmake)

# A header and not a flag, so that turning the tests on or off rebuilds only the sources that assert.
if(SNUG_TESTS OR SNUG_SANITIZE)
    set(SNUG_ASSERTS ON)
endif()
configure_file(cmake/assert_config.h.in assert_config.h)

# The tests link these objects directly, to reach what the library hides.
file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS src/*.c)
add_library(snug_objects OBJECT ${library_sources} ${embedded_kernels} ${onnx_messages})
target_include_directories(snug_objects PUBLIC include src ${PROJECT_BINARY_DIR} ${OPENCL_HEADERS})
target_compile_definitions(snug_objects PRIVATE SNUG_VERSION="${PROJECT_VERSION}")
target_link_libraries(snug_objects PUBLIC PkgConfig::DEPENDENCIES Threads::Threads ${CMAKE_DL_LIBS} m
                      $<$<BOOL:${APPLE}>:iconv>)

# A net's kernels are built once for each instruction set. They may fuse multiply-adds, which is why a plan names its
# kernels. So may the trees' screen, whose rounding cannot reach a model.
set(kernel_folder src/device/cpu)
set(kernel_flags -ffp-contract=fast)
set_source_files_properties(${kernel_folder}/set_portable.c PROPERTIES COMPILE_OPTIONS "${kernel_flags}")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
    set_source_files_properties(${kernel_folder}/set_avx2.c src/trees/builtin/screen_avx2.c
                                PROPERTIES COMPILE_OPTIONS "${kernel_flags};-mavx2;-mfma")
    set_source_files_properties(${kernel_folder}/set_avx512.c PROPERTIES COMPILE_OPTIONS "${kernel_flags};-mavx512f;-mfma")
    # The options' kernels fuse nothing, so that a price is the same on any CPU.
    set_source_files_properties(src/markets/set_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
    set_source_files_properties(src/markets/set_avx512.c PROPERTIES COMPILE_OPTIONS -mavx512f)
    set_source_files_properties(src/trees/sweep_avx2.c PROPERTIES COMPILE_OPTIONS -mavx2)
    set_source_files_properties(src/trees/sweep_avx512.c PROPERTIES COMPILE_OPTIONS -mavx512bw)
endif()

add_library(snug SHARED)
target_link_libraries(snug PRIVATE snug_objects)
target_include_directories(snug INTERFACE include)
set_target_properties(snug PROPERTIES VERSION ${PROJECT_VERSION} SOVERSION 0)

# libsnug runs this to list the GPUs. From an archive, it takes only the code that it needs.
add_library(snug_archive STATIC $<TARGET_OBJECTS:snug_objects>)
add_executable(snug-probe probe/main.c)
target_include_directories(snug-probe PRIVATE include src ${PROJECT_BINARY_DIR})
target_link_libraries(snug-probe PRIVATE snug_archive PkgConfig::DEPENDENCIES ${CMAKE_DL_LIBS} m)
add_dependencies(snug snug-probe)

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(snug_command ${command_sources})
target_link_libraries(snug_command PRIVATE snug)
set_target_properties(snug_command PROPERTIES OUTPUT_NAME snug)

# libsnug looks for the wheels in a folder called `engines` beside itself.
file(RELATIVE_PATH engines_link "${PROJECT_BINARY_DIR}" "${SNUG_ENGINES_DIR}")
file(CREATE_LINK "${engines_link}" "${PROJECT_BINARY_DIR}/engines" SYMBOLIC)

# The tests and the benchmarks both run this, and the benchmarks are built without the tests.
if(EXISTS "${PROJECT_SOURCE_DIR}/tests/unit/embed_images.c")
    add_executable(embed_images tests/unit/embed_images.c)
    target_link_libraries(embed_images PRIVATE snug_objects)
    if(NOT SNUG_TESTS)
        set_target_properties(embed_images PROPERTIES EXCLUDE_FROM_ALL ON)
    endif()
endif()

include(cmake/install.cmake)

if(SNUG_TESTS)
    enable_testing()
    add_subdirectory(tests)
endif()
