/* The drop-in: moves an unchanged program's device malloc, free, new and delete onto a heap.
 *
 *     nvcc -include workmem/dropin.cuh app.cu -lworkmem
 *
 * Give it to every file of the program; C and C++ files take it too. Each device gets one heap, at
 * the program's first launch there. Host allocation is untouched.
 *
 *     cudaDeviceSetLimit(cudaLimitMallocHeapSize, n)   sets the heap's size
 *     WORKMEM_HEAP_SIZE=512M                           does too; of the two, the larger counts
 *     WORKMEM_STATS=1                                  prints the heap's statistics at exit
 *
 * NVIDIA does not support replacing the device's operator new. */
#ifndef WORKMEM_DROPIN_CUH
#define WORKMEM_DROPIN_CUH

#include "dropin.h"

#ifdef __CUDACC_RTC__
/* Under NVRTC, include this header first and make the heap yourself. Copy its handle to this
 * variable of the module before the first launch; until then every request gets NULL. */
__constant__ wm_heap_ref wm_dropin_heap;

#include "detail/dropin/operators.cuh"
#else
#include "detail/dropin/host_hooks.h"
#ifdef __CUDACC__
#include "detail/dropin/host_file.h"
#endif
#endif

#endif
