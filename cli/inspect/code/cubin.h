/* What a cubin's ELF sections say of its functions. All strings are interned. */
#ifndef WORKMEM_CLI_CUBIN_H
#define WORKMEM_CLI_CUBIN_H

#include "../../text.h"

#include <libelf.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Elf, elf_end)

/* A named range of bytes: a parameter in constant bank 0, or a variable. */
typedef struct {
    const char *name;
    uint32_t offset, bytes;
} extent;

#define UNBOUNDED_STACK UINT32_MAX

typedef struct {
    const char *symbol;
    unsigned symbol_index;
    bool is_kernel;
    uint32_t registers, barriers;
    uint32_t stack;             /* with its callees', once linked; wrongly 0 for some recursion */
    uint32_t shared;            /* static bytes */
    uint32_t max_threads;       /* from __launch_bounds__, or 0 */
    uint32_t required_block[3]; /* from __block_size__, or 0 */
    uint64_t code_bytes;
    bool calls_malloc, has_jump_table;
    bool stack_is_final; /* `stack` is right without a look at the code: see encoding.h */
    uint32_t parameter_base, parameter_bytes;
    GArray *parameters;       /* extent, from parameter_base, in order */
    GHashTable *spills;       /* the addresses of its instructions that spill or refill */
    GHashTable *system_calls; /* and of those that call the driver's functions */
} function;

typedef struct {
    unsigned sm; /* 90 */
    bool debug, relocatable, has_lines;
    bool marks_spills;         /* Its compiler fills in `spills`, which older ones do not. */
    GHashTable *functions;     /* symbol -> function */
    GPtrArray *kernels;        /* function */
    GArray *constants;         /* extent: the __constant__ variables */
    GHashTable *address_table; /* offset in constant bank 4 -> the symbol whose address is there */
    GString *ptx;              /* as -lineinfo embeds it; may be empty */
} cubin;

/* Release the result with cubin_free. NULL if `elf` is no sound cubin. */
cubin *cubin_read(Elf *elf, GError **error);
void cubin_free(cubin *module);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(cubin, cubin_free)

/* Whether the driver supplies this function, as it does malloc and vprintf. */
bool is_system_call(const char *symbol);
bool is_malloc(const char *symbol);

bool elf_is_cubin(Elf *elf);

/* "sm_90a", from the header of a cubin. */
const char *cubin_arch(Elf *elf);

/* Whether all that the ELF header promises lies within the file. */
bool elf_is_whole(Elf *elf);

/* The name of a section; "" if it has none. */
const char *elf_section_name(Elf *elf, Elf_Scn *part);

#endif
