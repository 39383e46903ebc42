/* A unit is one compiled file's code for one GPU: what becomes one module of the report. */
#ifndef WORKMEM_CLI_UNIT_H
#define WORKMEM_CLI_UNIT_H

#include "code/cubin.h"
#include "input/binary.h"
#include "input/compile.h"
#include "report.h"

/* An input, compiled if it is source, and mapped. */
typedef struct {
    const input_file *file;
    compilation *build; /* NULL unless it is source */
    binary *code;       /* NULL if there is an `error` */
    GError *error;
} opened_input;

typedef struct {
    const opened_input *from;
    const char *name, *target;
    GPtrArray *images;             /* one, or all the LTO code for this target */
    const image *ptx;              /* that a cubin was compiled from, or NULL */
    bool is_stray;                 /* It runs on none of the chosen GPUs, so `target` is its own. */
    const char *built, *built_ptx; /* What ptxas or nvlink made of it is kept for unit_load. */
    module_report *summary;        /* NULL until it is in the report */
} unit;

/* Adds to `units`, which must free them with unit_free, the code of each opened_input for each
 * architecture of `all`. What cannot be read at all goes to its skipped code. */
void list_units(const GPtrArray *inputs, GPtrArray *units, report *all);
void unit_free(void *data);

typedef struct {
    const char *folder, *path;
    const char *ptx_path; /* NULL if there is none, or it was not asked for */
    char *bytes;
    Elf *elf;
    cubin *module;
} loaded_unit;

/* Unpacks and reads the unit's cubin. The first call must end before any other begins. Release the
 * result with unit_unload. */
loaded_unit *unit_load(unit *code, bool with_ptx, GError **error);
void unit_unload(loaded_unit *loaded);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(loaded_unit, unit_unload)

/* The same for the debug build of the unit's source file; NULL if that fails. */
loaded_unit *unit_load_debug(const unit *code);

#endif
