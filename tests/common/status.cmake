if(flavour STREQUAL sim)
    target_compile_definitions(sim_status_sim_test PRIVATE PACKAGE_VERSION="${PROJECT_VERSION}")
endif()
