if(flavour STREQUAL gpu)
    target_link_libraries(space_driver_gpu_test PRIVATE CUDA::nvrtc)
endif()
