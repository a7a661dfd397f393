# What `make install` and `make deb` put in place. The components are runtime, engines, development and manual.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

# libsnug finds snug-probe and the engines in a folder `snug` beside itself, and the command finds libsnug by a relative
# path, so an installed tree can be moved.
set(private_folder ${CMAKE_INSTALL_LIBDIR}/snug)
file(RELATIVE_PATH command_to_library ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(snug_command PROPERTIES
                      INSTALL_RPATH $<IF:$<BOOL:${APPLE}>,@loader_path,$ORIGIN>/${command_to_library})
set_property(TARGET snug PROPERTY INTERFACE_INCLUDE_DIRECTORIES $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
install(TARGETS snug EXPORT snug LIBRARY COMPONENT runtime NAMELINK_COMPONENT development
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS snug_command COMPONENT runtime)
install(TARGETS snug-probe DESTINATION ${private_folder} COMPONENT runtime)

# Of the wheels, only the C libraries and their licences. The folder is listed at install time, and may be absent.
install(CODE "set(wheels \"${SNUG_ENGINES_DIR}\")
              set(engines_folder \"${private_folder}/engines\")" COMPONENT engines)
install(SCRIPT ${CMAKE_CURRENT_LIST_DIR}/install_engines.cmake COMPONENT engines)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/snug)
file(RELATIVE_PATH pkg_config_to_headers ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(${CMAKE_CURRENT_LIST_DIR}/snug.pc.in snug.pc @ONLY)
write_basic_package_version_file(snug-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES include/snug.h TYPE INCLUDE COMPONENT development)
install(FILES ${PROJECT_BINARY_DIR}/snug.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig COMPONENT development)
install(FILES ${PROJECT_BINARY_DIR}/snug-config-version.cmake DESTINATION ${package_folder} COMPONENT development)
install(EXPORT snug NAMESPACE snug:: FILE snug-config.cmake DESTINATION ${package_folder} COMPONENT development)

file(GLOB page_sources CONFIGURE_DEPENDS cli/pages/*.c)
add_executable(snug-pages ${page_sources} cli/commands.c)
target_link_libraries(snug-pages PRIVATE snug)
add_custom_command(OUTPUT pages/snug.1.gz pages/snug pages/_snug DEPENDS snug-pages snug
                   COMMAND ${CMAKE_COMMAND} -E make_directory pages
                   COMMAND snug-pages man pages/snug.1
                   COMMAND gzip -9nf pages/snug.1
                   COMMAND snug-pages bash pages/snug
                   COMMAND snug-pages zsh pages/_snug)
add_custom_target(installed_files ALL DEPENDS pages/snug.1.gz)
add_dependencies(installed_files snug_command)
set(pages ${PROJECT_BINARY_DIR}/pages)
set(SNUG_ZSH_FOLDER site-functions CACHE STRING "The folder of share/zsh that takes the completion")
install(FILES ${pages}/snug.1.gz DESTINATION ${CMAKE_INSTALL_MANDIR}/man1 COMPONENT manual)
install(FILES ${pages}/snug DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions COMPONENT manual)
install(FILES ${pages}/_snug DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/${SNUG_ZSH_FOLDER} COMPONENT manual)
install(FILES README.md TYPE DOC COMPONENT manual)
install(DIRECTORY docs deploy examples TYPE DOC COMPONENT manual PATTERN __pycache__ EXCLUDE)

include(${CMAKE_CURRENT_LIST_DIR}/notices.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/deb.cmake)

option(SNUG_FUZZ "Build the libFuzzer targets; needs clang and SNUG_SANITIZE" OFF)
if(SNUG_FUZZ)
    include(${CMAKE_CURRENT_LIST_DIR}/fuzz.cmake)
endif()
