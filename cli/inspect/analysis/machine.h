/* Runs instructions on what can be known of their operands without a GPU: enough to say whether an
 * address lies in the stack frame, comes from an argument, or differs between threads. */
#ifndef WORKMEM_CLI_MACHINE_H
#define WORKMEM_CLI_MACHINE_H

#include "../code/cubin.h"
#include "../code/sass.h"

typedef enum {
    BASE_ZERO,
    BASE_FRAME,     /* the stack pointer, as `routine` sees it */
    BASE_SYMBOL,    /* the address of `symbol` */
    BASE_PARAMETER, /* not a sum: the very word at `offset` in constant bank 0 */
    BASE_THREAD_X   /* threadIdx.x, plus something that does not vary with it, shifted */
} value_base;

/* What makes a value differ within a warp. Whether the last two do depends on the block's shape. */
enum { VARIES_WITH_LANE = 1, VARIES_WITH_Y = 2, VARIES_WITH_Z = 4 };

/* base + offset, plus an amount known only at run time if `variable`. */
typedef struct {
    uint64_t arguments; /* bit i: it may point where the kernel's argument i points */
    const char *symbol; /* interned */
    uint32_t offset, routine;
    uint8_t base;
    bool variable;
    uint8_t varies;
    int8_t shift; /* of BASE_THREAD_X, to the left */
    /* How often the base of the local window is added: -1, 0 or 1. Adding it makes a frame address
     * generic, the form that functions take, and ptxas may add the three parts in any order. */
    int8_t window;
} value;

enum { TRACKED_ARGUMENTS = 64 };

typedef struct {
    value registers[REGISTER_LIMIT];
    bool has_stored; /* to global memory, on some path to here */

    /* A guarded write leaves a register with its old value or its new one, but later instructions
     * under the same guard see only the new. A guard is named by its predicate's latest write. */
    struct {
        uint64_t guard;
        value written;
    } guarded[REGISTER_LIMIT];
    uint64_t last_write[FIRST_UNIFORM], writes;

    const cubin *module;
    const function *owner; /* of the section */
} machine;

/* What `source` holds, or for an address what it points to, just before `step`. */
value machine_read(const machine *cpu, const instruction *step, const operand *source);
value machine_register(const machine *cpu, const instruction *step, unsigned reg);

/* The address inside a memory or constant operand. */
value machine_address(const machine *cpu, const instruction *step, const operand *place);

/* What `step` would write to its first register. */
value machine_result(const machine *cpu, const instruction *step);

/* Does all that `step` does, except for branching and calling. */
void machine_execute(machine *cpu, const instruction *step);

/* Call it at a label or after a call, where the predicates may hold other values. */
void machine_forget_guards(machine *cpu);

/* Widens `into` to cover `other` too, and says whether it changed, which it can do only a bounded
 * number of times. */
bool value_merge(value *into, value other);

/* The leading operands that `step` writes. */
unsigned destination_count(const instruction *step);

/* The bytes that `step` loads or stores, and the registers that its result covers. */
unsigned access_bytes(const instruction *step);
unsigned result_registers(const instruction *step);

bool stores_globally(const instruction *step);

/* The kernel's argument that covers `offset` in constant bank 0, or -1. */
int argument_at(const function *kernel, uint32_t offset);

#endif
