# The install: the libraries, the headers, the manual, a CMake package, workmem.pc and a tarball.
# All of it can be moved afterwards.

include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/workmem)

install(TARGETS workmem workmem_shared EXPORT workmem)
if(TARGET workmem_lists)
    install(TARGETS workmem_lists workmem_lists_shared EXPORT workmem)
endif()
install(DIRECTORY include/workmem TYPE INCLUDE)
install(DIRECTORY docs TYPE DOC)
install(DIRECTORY examples/quickstart DESTINATION ${CMAKE_INSTALL_DOCDIR}/examples
        FILES_MATCHING PATTERN *.cu PATTERN *.py PATTERN CMakeLists.txt)
install(FILES LICENSE README.md CONTRIBUTING.md TYPE DOC OPTIONAL)
install(EXPORT workmem NAMESPACE workmem:: FILE workmem-targets.cmake DESTINATION ${package_dir})

write_basic_package_version_file(workmem-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/workmem-config.cmake ${PROJECT_BINARY_DIR}/workmem-config-version.cmake
        DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(GET CUDAToolkit_INCLUDE_DIRS 0 cuda_include_dir)
configure_file(cmake/workmem.pc.in workmem.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/workmem.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_FILE_NAME workmem-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
