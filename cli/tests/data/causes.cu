/* Kernels whose causes are easily mistaken. A comment "blame: NAME" marks an expected line. */

#define NOINLINE __device__ __attribute__((noinline))

/* Addresses that go to small callees, which ptxas specialises in a different way for each GPU. */

struct particle {
    int age, step;
    float place[6];
};

NOINLINE void advance(particle *it) {
    it->age += it->step;
    it->place[2] *= 3;
}

__global__ void escapes_once(int *out) {
    particle mover = {out[0], out[1], {1, 2, 3}};
    advance(&mover); /* blame: mover */
    out[2] = mover.age + mover.place[2];
}

NOINLINE void swap_ends(int4 *it) {
    *it = make_int4(it->w, it->y, it->z, it->x + 1);
}

__global__ void escapes_twice(int4 *out) {
    int4 left = out[0];
    int4 right = out[1];
    swap_ends(&left);  /* blame: left */
    swap_ends(&right); /* blame: right */
    out[2].x = left.x * right.w;
}

NOINLINE void bump(int *number) {
    *number += threadIdx.x;
}

__global__ void escapes_from_argument(int *out, int start) {
    int counter = start;
    bump(&counter); /* blame: counter */
    *out = counter;
}

__global__ void escapes_in_part(int *out) {
    particle whole = {out[0], out[1], {1, 2, 3}};
    bump(&whole.step);
    *out = whole.age + whole.step;
}

NOINLINE void halve(float *pair) {
    pair[0] = pair[1] / 2;
}

__global__ void escapes_beside_array(float *out, int count) {
    float history[100];
    float pair[2] = {out[0], out[1]};
    for (int i = 0; i < count; i++)
        history[i] = out[i];
    halve(pair); /* blame: pair */
    out[1] = pair[0];
    out[0] = history[count / 2]; /* blame: history */
}

NOINLINE void produce(float *into, const float *from) {
    for (int i = 0; i < 4; i++)
        into[i] = from[i * threadIdx.x];
}

NOINLINE float consume(const float *from) {
    return from[0] * from[1] + from[2] * from[3];
}

__global__ void escapes_untouched(float *out) {
    float relay[4];
    produce(relay, out); /* blame: relay */
    *out = consume(relay);
}

NOINLINE void negate(double *number) {
    *number = -*number * threadIdx.x;
}

NOINLINE double through(double seed) {
    double inner = seed + 1;
    negate(&inner); /* blame: inner */
    return inner;
}

__global__ void escapes_in_callee(double *out) {
    *out = through(*out);
}

/* Arrays that stay in registers. */

__global__ void chain_of_reads(const float *__restrict__ in, float *out, int k) {
    float table[90];
    for (int i = 0; i < 90; i++)
        table[i] = in[i + threadIdx.x];
    out[threadIdx.x] = table[k]; /* blame: table */
}

__global__ void chain_of_writes(const int *__restrict__ in, int *out) {
    int bins[12];
    for (int i = 0; i < 12; i++)
        bins[i] = in[i + threadIdx.x];
    bins[in[99]] = 1; /* blame: bins */
    for (int i = 0; i < 12; i++)
        out[i * 32 + threadIdx.x] = bins[i];
}

__global__ void chain_of_two(const float *__restrict__ in, float *out, int k) {
    const float ends[2] = {in[threadIdx.x], in[threadIdx.x + 1]};
    out[threadIdx.x] = ends[k];
}

__global__ void plain_switch(float *out, int bytes) {
    out[threadIdx.x] = bytes == 4 ? 3 : bytes == 8 ? 1 : bytes == 12 ? 4 : bytes == 16 ? 7 : 9;
}

/* Variables that share a stack slot. */

NOINLINE float ends_of(const float *values, int count) {
    return values[0] + values[count]; /* NOLINT(clang-analyzer-core.*): it is never run */
}

__device__ float from_wide(const float *data, int count) {
    float wide[200];
    for (int i = 0; i < count; i++)
        wide[i] = data[i];
    return wide[(int)data[1]]; /* blame: wide */
}

__device__ float from_narrow(const float *data, int count) {
    float narrow[120];
    for (int i = 0; i < count; i++)
        narrow[i] = data[2 * i];
    return ends_of(narrow, count); /* blame: narrow */
}

__global__ void two_branches(float *data, int count, int mode) {
    if (mode)
        data[0] = from_wide(data, count);
    else
        data[3] = from_narrow(data, count);
}

__global__ void two_equals(float *data, int count, int mode) {
    if (mode) {
        float sums[128];
        for (int i = 0; i < count; i++)
            sums[i] = data[i];
        data[0] = sums[mode]; /* blame: sums */
    } else {
        float ranks[128];
        for (int i = 0; i < count; i++)
            ranks[i] = data[2 * i];
        data[0] = ranks[count / 2]; /* blame: ranks */
    }
}

__global__ void one_array_two_branches(float *data, int count, int mode) {
    float either[100];
    if (mode) {
        for (int i = 0; i < count; i++)
            either[i] = data[i];
        data[0] = either[(int)data[1]];
    } else {
        for (int i = 0; i < count; i++)
            either[i] = data[3 * i] * 2;
        data[7] = either[(int)data[2]] + 1;
    }
}

/* Loads that need no advice. */

#ifndef __clang__ /* whose headers lack the cache hints */
__global__ void streams(float *__restrict__ out, const float *in, int count) {
    for (int i = threadIdx.x; i < count; i += 32)
        __stcs(out + i, 2 * __ldcs(in + i));
}
#endif

__global__ void restricted_already(float *out, int count,
                                   const float *__restrict__ in /* , a comma */) {
    for (int i = threadIdx.x; i < count; i += 32) {
        float loaded;
        asm volatile("ld.global.f32 %0, [%1];" : "=f"(loaded) : "l"(in + i) : "memory");
        out[i] = loaded;
    }
}

__constant__ float rows[8][32];

__global__ void by_row(float *out, int k) {
    out[threadIdx.x] = rows[threadIdx.y][k];
}

__global__ void by_plane(float *out, int k) {
    out[threadIdx.x] = rows[threadIdx.z][k];
}

__global__ void by_warp(float *out, int k) {
    const int thread = threadIdx.y * blockDim.x + threadIdx.x;
    out[thread] = rows[thread / 32][k] + rows[k][(blockIdx.x * blockDim.x + threadIdx.x) >> 5];
    out[thread + 999] = rows[threadIdx.x / 32][k] + rows[0][threadIdx.x / 32 * 8];
}

__global__ void by_half_warp(float *out) {
    out[threadIdx.x] = rows[0][threadIdx.x / 16 * 8];
}

#if __CUDACC_VER_MAJOR__ >= 13 && (!defined __CUDA_ARCH__ || __CUDA_ARCH__ >= 900) &&              \
    !defined __clang__
__global__ void __block_size__((256, 2, 1)) exact_block(float *out, int k) {
    __shared__ float tile[10000];
    tile[threadIdx.x] = rows[threadIdx.y][k];
    __syncthreads();
    *out = tile[9999 - threadIdx.x];
}
#endif
