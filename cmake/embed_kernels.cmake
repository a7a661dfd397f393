# Writes OUTPUT, a C file that holds the GPU kernels as OpenCL source and as PTX. PARTS names the files of FOLDER, in order.
# Without CLANG, the PTX is empty.
function(join prelude result)
    set(text "")
    foreach(part ${prelude} ${PARTS})
        file(READ "${FOLDER}/${part}.h" content)
        string(APPEND text "${content}")
    endforeach()
    file(WRITE "${result}" "${text}")
endfunction()

function(embed name path)
    file(READ "${path}" hex HEX)
    string(REGEX REPLACE "(..)" "'\\\\x\\1'," bytes "${hex}")
    file(APPEND "${OUTPUT}" "const char ${name}[] = {${bytes}0};\n")
endfunction()

string(REPLACE "," ";" PARTS "${PARTS}")
get_filename_component(work "${OUTPUT}" DIRECTORY)
join(prelude_opencl "${work}/kernels.cl")
join(prelude_cuda "${work}/kernels.cu")
# For the tests' CUDA driver, which has a prelude of its own.
list(TRANSFORM PARTS REPLACE ".+" "#include \"device/kernels/\\0.h\"\n" OUTPUT_VARIABLE includes)
file(WRITE "${work}/kernels.h" ${includes})
file(WRITE "${work}/kernels.ptx" "")
if(CLANG)
    # The oldest target, and no toolkit, give PTX that any driver since Maxwell's compiles for its own card.
    execute_process(COMMAND "${CLANG}" -x cuda --cuda-device-only --cuda-gpu-arch=sm_50 -nocudainc -nocudalib
                            --cuda-path=${work}/none -O3 -S kernels.cu -o kernels.ptx
                    WORKING_DIRECTORY "${work}" RESULT_VARIABLE failed)
    if(failed)
        message(FATAL_ERROR "${CLANG} could not compile the CUDA kernels")
    endif()
endif()
file(WRITE "${OUTPUT}" "")
embed(kernels_opencl_source "${work}/kernels.cl")
embed(kernels_ptx "${work}/kernels.ptx")
