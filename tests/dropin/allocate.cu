#include "forms.h"

#include <cstdlib>
#if CUDART_VERSION >= 13000
#include <cuda/std/cstdlib>
#endif
#include <new>

struct circle : shape {
    counted inner;
    int *points = new int[5];
    __device__ ~circle() override {
        delete[] points;
    }
};

static __host__ __device__ int *new_number(int value) {
    return new int(value);
}

static __global__ void allocate(forms *all, bool never) {
    forms &mine = all[blockIdx.x];
    void **made = mine.made;
    const std::align_val_t alignment{WIDE};
    made[MALLOC] = malloc(1 + blockIdx.x);
    made[STD_MALLOC] = std::malloc(100000);
#ifndef __clang_analyzer__ /* clang's CUDA headers do not allow these */
    void *(*const volatile allocator)(size_t) = never ? nullptr : malloc;
    made[MALLOC_BY_POINTER] = allocator(24);
    made[ALIGNED_MALLOC] = __nv_aligned_device_malloc(40, WIDE);
#endif
    made[NEW] = new_number(7);
    made[NEW_ARRAY] = new double[3];
    made[NEW_EMPTY_ARRAY] = new char[never];
    made[NEW_ARRAY_WITH_DESTRUCTORS] =
        new counted[3]{{&mine.destroyed}, {&mine.destroyed}, {&mine.destroyed}};
    made[NEW_ALIGNED] = new wide;
    made[NEW_ALIGNED_ARRAY] = new wide[3];
    circle *round = new circle;
    round->inner.destroyed = &mine.destroyed;
    made[NEW_VIRTUAL] = static_cast<shape *>(round);
    made[CALLED_PLAIN] = operator new(40);
    made[CALLED_SIZED] = operator new(40);
    made[CALLED_SIZED_ARRAY] = operator new[](40);
    made[CALLED_ALIGNED] = operator new(40, alignment);
    made[CALLED_SIZED_ALIGNED] = operator new(40, alignment);
    made[CALLED_SIZED_ALIGNED_ARRAY] = operator new[](40, alignment);
#if CUDART_VERSION >= 13000
    made[LIBCUDACXX_ALIGNED_ALLOC] = cuda::std::aligned_alloc(WIDE, WIDE);
#else
    made[LIBCUDACXX_ALIGNED_ALLOC] = __nv_aligned_device_malloc(WIDE, WIDE);
#endif
}

void allocate_every_form(forms *all, unsigned threads) {
    allocate<<<threads, 1>>>(all, false);
}

static __global__ void delete_shape(forms *all) {
    delete (shape *)all[blockIdx.x].made[NEW_VIRTUAL];
}

void delete_shapes(forms *all, unsigned threads) {
    delete_shape<<<threads, 1>>>(all);
}

bool host_allocation_works(void) {
    int *const volatile number = new_number(7);
    wide *const volatile array = new wide[2];
    void *const volatile bytes = malloc(10);
    const bool works = *number == 7 && (size_t)array % WIDE == 0 && bytes;
    delete number;
    delete[] array;
    free(bytes);
    return works;
}
