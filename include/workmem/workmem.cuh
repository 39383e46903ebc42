/* workmem: working memory for CUDA kernels. This is the device API, with the host API included.
 * It is header-only, needs no -rdc, and compiles under NVRTC, which sees the device side alone. */
#ifndef WORKMEM_WORKMEM_CUH
#define WORKMEM_WORKMEM_CUH

#include "arena.cuh"
#include "args.cuh"
#include "heap.cuh"
#include "lists.cuh"
#include "reduce.cuh"
#include "space.cuh"
#include "vector.cuh"
#include "workmem.h"

#endif
