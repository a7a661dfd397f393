# Run at install time: copies the C libraries and licences in `wheels` to `engines_folder`, under the prefix.
get_filename_component(engines_folder "${engines_folder}" ABSOLUTE BASE_DIR "${CMAKE_INSTALL_PREFIX}")
file(GLOB parts RELATIVE "${wheels}" "${wheels}/*/lib/lib*" "${wheels}/carquet/lib*" "${wheels}/*.libs/*"
     "${wheels}/*.dist-info/licenses/*")
foreach(part ${parts})
    get_filename_component(folder "${part}" DIRECTORY)
    file(INSTALL "${wheels}/${part}" DESTINATION "${engines_folder}/${folder}")
endforeach()
