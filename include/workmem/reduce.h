/* Reductions: the host side. One is listed among a workspace's arrays, with space.h's
 * WM_REDUCTION. reduce.cuh has the kernel's side. */
#ifndef WORKMEM_REDUCE_H
#define WORKMEM_REDUCE_H

#include "space.h"

#endif
