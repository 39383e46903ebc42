# find_package(workmem) gives workmem::workmem, the static library, and workmem::shared.
# workmem::lists and workmem::lists_shared add the lists' kernels to those.
include(CMakeFindDependencyMacro)
find_dependency(CUDAToolkit 12.4)
include(${CMAKE_CURRENT_LIST_DIR}/workmem-targets.cmake)
