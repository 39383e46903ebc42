/* CUDA's bfloat16. */
#ifndef WORKMEM_SIM_CUDA_BF16_H
#define WORKMEM_SIM_CUDA_BF16_H

#include "cuda_fp16.h"

SIM_FLOAT16(__nv_bfloat16, bfloat16, 7) /* NOLINT(bugprone-reserved-identifier) */

#endif
