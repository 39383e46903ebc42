if(flavour STREQUAL gpu)
    target_link_libraries(nvrtc_toolkit_test PRIVATE CUDA::nvrtc)
endif()
