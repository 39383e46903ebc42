/* Which blocks are resident, on which SM, and their shared memory. */
#include "threads.h"

#include <link.h>
#include <stdio.h>

uint3 threadIdx, blockIdx;
dim3 blockDim, gridDim;

typedef struct sm_load {
    int threads, blocks, shared;
} sm_load;

static sm_load loads[SIM_DEVICES][SIM_MOST_SMS];
static int resident_count[SIM_DEVICES];
static sim_grid *grids;
static sim_block *resident;

/* The device thread's copy of the program's thread-local storage, which is where __shared__
 * variables live. It holds those of `entered`; every other block keeps its own aside. */
static char *window;
static size_t window_bytes;
static sim_block *entered;

/* The kernels are linked with the simulator: into the program, or into a library that it loads. */
static int find_window(struct dl_phdr_info *object, size_t size, void *own_variable) {
    (void)size;
    for (int i = 0; i < object->dlpi_phnum; i++) {
        const size_t bytes = object->dlpi_phdr[i].p_memsz;
        if (object->dlpi_phdr[i].p_type == PT_TLS &&
            (uintptr_t)own_variable - (uintptr_t)object->dlpi_tls_data < bytes) {
            window = object->dlpi_tls_data;
            window_bytes = bytes;
        }
    }
    return window != NULL;
}

size_t sim_static_shared_bytes(void) {
    return window_bytes;
}

static sim_temper draw_temper(void) {
    static const unsigned quanta[] = {3, 8, 32, 256}, windows[] = {2, 8, 32, UINT_MAX};
    static const unsigned splits[] = {0, 64, 16, 3}, stalls[] = {0, 1024, 64, 8};
    sim_temper temper;
    temper.quantum = quanta[sim_below(4)];
    temper.window = windows[sim_below(4)];
    temper.split_in = sim.shape.whole_warps ? 0 : splits[sim_below(4)];
    temper.stall_in = sim.shape.whole_warps ? 0 : stalls[sim_below(4)];
    return temper;
}

void sim_start_grid(const sim_launch *launch, bool *done) {
    if (sim.shape.sm_count < 1 || sim.shape.sm_count > SIM_MOST_SMS)
        sim_abort("the shape has %d SMs, and must have 1 to %d", sim.shape.sm_count, SIM_MOST_SMS);
    static unsigned launches;
    sim_grid *grid = sim_allocate(sizeof *grid);
    *grid = (sim_grid){.next = grids, .launch = *launch, .temper = draw_temper(), .done = done};
    grid->number = ++launches;
    grid->blocks = (uint64_t)launch->grid.x * launch->grid.y * launch->grid.z;
    if (sim_below(2)) {
        grid->first_block = sim_random() % grid->blocks;
        grid->descending = sim_below(2);
    }
    grids = grid;
}

bool sim_grids_running(void) {
    return grids != NULL;
}

bool sim_has_unstarted_blocks(const bool *done) {
    for (const sim_grid *grid = grids; grid; grid = grid->next)
        if (grid->done == done)
            return grid->started < grid->blocks;
    return false;
}

static unsigned threads_of(const sim_launch *launch) {
    return launch->block.x * launch->block.y * launch->block.z;
}

static uint3 index_in(dim3 shape, uint64_t rank) {
    return make_uint3(rank % shape.x, rank / shape.x % shape.y, rank / shape.x / shape.y);
}

static void charge(const sim_launch *launch, int sm, int blocks) {
    sm_load *load = &loads[launch->device][sm];
    load->blocks += blocks;
    load->threads += blocks * (int)sim_round_up(threads_of(launch), 32);
    load->shared += blocks * launch->shared_footprint;
    resident_count[launch->device] += blocks;
}

/* An SM with room for one more block of the launch, or -1. */
static int find_room(const sim_launch *launch) {
    const int first = (int)sim_below(sim.shape.sm_count);
    if (sim.shape.resident_blocks)
        return resident_count[launch->device] < sim.shape.resident_blocks ? first : -1;
    for (int i = 0; i < sim.shape.sm_count; i++) {
        const int sm = (first + i) % sim.shape.sm_count;
        const sm_load *load = &loads[launch->device][sm];
        if (load->blocks < sim.shape.blocks_per_sm &&
            load->threads + (int)threads_of(launch) <= sim.shape.threads_per_sm &&
            load->shared + launch->shared_footprint <= sim.shape.shared_per_sm)
            return sm;
    }
    return -1;
}

/* SM numbers have holes, and run past the SM count. */
static void number_block(sim_block *block, unsigned sm) {
    block->sm_number = sm + sm / 2 * 3;
    block->first_warp_number = sim_below(64);
}

void sim_move_block(sim_block *block) {
    number_block(block, sim_below(sim.shape.sm_count));
}

static char *garbage(size_t bytes) {
    return memset(sim_resize(NULL, bytes), SIM_GARBAGE, bytes);
}

static void start_block(sim_grid *grid, int sm) {
    const sim_launch *launch = &grid->launch;
    const unsigned threads = threads_of(launch), warps = (threads + 31) / 32;
    const uint64_t turn = grid->descending ? grid->blocks - grid->started : grid->started;
    sim_block *block = sim_allocate(sizeof *block + warps * sizeof(sim_warp));
    block->next = resident;
    block->grid = grid;
    block->index = index_in(launch->grid, (grid->first_block + turn) % grid->blocks);
    block->home_sm = sm;
    block->alive = threads;
    block->warp_count = warps;
    block->static_shared = garbage(window_bytes);
    block->dynamic_shared = garbage(launch->dynamic_shared);
    number_block(block, sm);
    for (unsigned rank = 0; rank < threads; rank++) {
        sim_warp *warp = &block->warps[rank / 32];
        warp->block = block;
        warp->alive |= 1U << rank % 32;
        warp->lanes[rank % 32] =
            (sim_thread){.warp = warp, .index = index_in(launch->block, rank), .lane = rank % 32};
    }
    for (unsigned i = 0; i < warps; i++)
        sim_wake(&block->warps[i], block->warps[i].alive);
    charge(launch, sm, 1);
    grid->started++;
    resident = block;
}

void sim_admit_blocks(void) {
    if (!window)
        dl_iterate_phdr(find_window, &sim_current_device);
    /* Grids take turns. Each round starts a block or is the last. */
    for (bool admitted = true; admitted;) {
        admitted = false;
        for (sim_grid *grid = grids; grid; grid = grid->next) {
            const int sm = grid->started < grid->blocks ? find_room(&grid->launch) : -1;
            if (sm >= 0) {
                start_block(grid, sm);
                admitted = true;
            }
        }
    }
}

void sim_enter_block(sim_block *block) {
    if (block == entered)
        return;
    if (entered)
        memcpy(entered->static_shared, window, window_bytes);
    memcpy(window, block->static_shared, window_bytes);
    entered = block;
    blockIdx = block->index;
    blockDim = block->grid->launch.block;
    gridDim = block->grid->launch.grid;
}

bool sim_retire_block(sim_block *block) {
    sim_grid *grid = block->grid;
    charge(&grid->launch, block->home_sm, -1);
    SIM_UNLINK(resident, block);
    free(block->static_shared);
    free(block->dynamic_shared);
    free(block);
    entered = NULL;
    if (++grid->finished < grid->blocks)
        return false;
    *grid->done = true;
    SIM_UNLINK(grids, grid);
    free(grid);
    return true;
}

void sim_report_hang(const char *cause) {
    unsigned shown = 0;
    for (const sim_block *block = resident; block; block = block->next)
        for (const sim_warp *warp = block->warps; warp < block->warps + block->warp_count; warp++) {
            if (!warp->alive || shown++ >= 12)
                continue;
            fprintf(stderr,
                    "block (%u, %u, %u) warp %td: lanes %08x run, %08x are at __syncthreads",
                    block->index.x, block->index.y, block->index.z, warp - block->warps,
                    warp->alive & ~warp->at_barrier & ~warp->collecting, warp->at_barrier);
            if (warp->collecting)
                fprintf(stderr, ", %08x are in a *_sync call (the first with mask %08x)",
                        warp->collecting, warp->lanes[__builtin_ctz(warp->collecting)].mask);
            fputc('\n', stderr);
        }
    sim_abort("%s (%u warps are unfinished)", cause, shown);
}

unsigned sim_sm_number(void) {
    return entered->sm_number;
}

unsigned sim_warp_number(void) {
    return (entered->first_warp_number + (unsigned)(sim_self->warp - entered->warps)) % 64;
}

char *sim_dynamic_shared(void) {
    return entered->dynamic_shared;
}

unsigned sim_dynamic_shared_bytes(void) {
    return (unsigned)entered->grid->launch.dynamic_shared;
}

static bool within(const void *pointer, const void *start, size_t bytes) {
    return (uintptr_t)pointer - (uintptr_t)start < bytes;
}

bool sim_is_shared(const void *pointer) {
    return within(pointer, window, window_bytes) ||
           within(pointer, entered->dynamic_shared, entered->grid->launch.dynamic_shared);
}

bool sim_is_local(const void *pointer) {
    return within(pointer, sim_self->fiber->stack, sim_self->fiber->stack_bytes);
}
