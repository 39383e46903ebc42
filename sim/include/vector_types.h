/* CUDA's qualifiers and short vectors. */
#ifndef WORKMEM_SIM_VECTOR_TYPES_H
#define WORKMEM_SIM_VECTOR_TYPES_H

#define __host__
#define __device__
#define __global__
#define __constant__
#define __grid_constant__
#define __launch_bounds__(...)
#define __maxnreg__(count)
#define __forceinline__ inline
#define __align__(bytes) __attribute__((aligned(bytes)))

/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types */
#define SIM_VECTORS(name, type)                                                                    \
    typedef struct __align__(2 * sizeof(type)) name##2 {                                           \
        type x, y;                                                                                 \
    }                                                                                              \
    name##2;                                                                                       \
    typedef struct name##3 {                                                                       \
        type x, y, z;                                                                              \
    }                                                                                              \
    name##3;                                                                                       \
    typedef struct __align__(16) name##4 {                                                         \
        type x, y, z, w;                                                                           \
    }                                                                                              \
    name##4;                                                                                       \
    static inline name##2 make_##name##2(type x, type y) {                                         \
        const name##2 made = {x, y};                                                               \
        return made;                                                                               \
    }                                                                                              \
    static inline name##3 make_##name##3(type x, type y, type z) {                                 \
        const name##3 made = {x, y, z};                                                            \
        return made;                                                                               \
    }                                                                                              \
    static inline name##4 make_##name##4(type x, type y, type z, type w) {                         \
        const name##4 made = {x, y, z, w};                                                         \
        return made;                                                                               \
    }
/* NOLINTEND(bugprone-macro-parentheses) */

SIM_VECTORS(int, int)
SIM_VECTORS(uint, unsigned)
SIM_VECTORS(float, float)
SIM_VECTORS(double, double)

typedef struct dim3 {
    unsigned x, y, z;
#ifdef __cplusplus
    constexpr dim3(unsigned x = 1, unsigned y = 1, unsigned z = 1) : x(x), y(y), z(z) {}
    constexpr dim3(uint3 from) : x(from.x), y(from.y), z(from.z) {}
#endif
} dim3;

#endif
