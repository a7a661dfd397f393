# Installs the notices of others' code that snug's packages hold, from the copyright files of Debian's packages.
set(notices_folder ${CMAKE_INSTALL_DOCDIR}/notices)

# Installs the copyright file of the package that owns `owned_file` as NAME.txt, with the licences that it only cites.
function(install_notice name owned_file component)
    execute_process(COMMAND dpkg-query --search "${owned_file}" OUTPUT_VARIABLE owner ERROR_QUIET)
    string(REGEX MATCH "^[^:,]+" package "${owner}")
    set(copyright /usr/share/doc/${package}/copyright)
    if(NOT EXISTS ${copyright})
        install(CODE "message(WARNING \"Found no notice for ${name}; add one before you pass this copy on\")"
                COMPONENT ${component})
        return()
    endif()
    file(READ ${copyright} text)
    string(REGEX MATCHALL "/usr/share/common-licenses/[A-Za-z0-9.-]*[A-Za-z0-9]" cited "${text}")
    list(REMOVE_DUPLICATES cited)
    foreach(licence ${cited})
        if(EXISTS ${licence})
            file(READ ${licence} terms)
            string(APPEND text "\n\n---- ${licence} ----\n\n${terms}")
        endif()
    endforeach()
    file(WRITE ${PROJECT_BINARY_DIR}/notices/${name}.txt "${text}")
    install(FILES ${PROJECT_BINARY_DIR}/notices/${name}.txt DESTINATION ${notices_folder} COMPONENT ${component})
endfunction()

# Asking dpkg is slow, so a build for the tests leaves the notices out.
if(SNUG_TESTS)
    return()
endif()

# The code that is generated from ONNX's schema is compiled in.
install_notice(onnx ${SNUG_ONNX_SCHEMA} runtime)

# auditwheel copies into the wheel most of the libraries that libsnug links to.
if(SKBUILD)
    foreach(library ${DEPENDENCIES_LINK_LIBRARIES})
        get_filename_component(name ${library} NAME_WE)
        install_notice(${name} ${library} runtime)
    endforeach()
else()
    # The engines' wheels carry their own licences, but not those of the libraries inside them.
    foreach(name libgomp libbrotlidec liblz4 libz libzstd)
        install_notice(${name} "*/${name}.so.1" engines)
    endforeach()
endif()
