/* The answer that `workmem inspect` gives, and the ways to give it. All strings are interned, and
 * are as the input had them: pass them through printable() on the way to a terminal. */
#ifndef WORKMEM_CLI_REPORT_H
#define WORKMEM_CLI_REPORT_H

#include "../command.h"
#include "cubin.h"
#include "occupancy.h"

#define REPORT_FORMAT "workmem-inspect"
enum { REPORT_VERSION = 1, ARGUMENT_LIMIT = 32764 };

typedef struct {
    const char *file; /* NULL without line information */
    unsigned line;
} place;

typedef enum {
    /* A piece of local memory. */
    FINDING_INDEXED,
    FINDING_ESCAPES,
    FINDING_ARGUMENT_COPIED,
    FINDING_SPILL,
    FINDING_MATHS,
    FINDING_PRINTF,
    FINDING_OTHER_LOCAL,
    /* A reason why the stack has no bound. */
    FINDING_RECURSION,
    FINDING_INDIRECT_CALL,
    FINDING_EXTERNAL_CALL,
    FINDING_ALLOCA,
    /* The rest. */
    FINDING_CANNOT_LAUNCH,
    FINDING_MALLOC,
    FINDING_DIVERGENT_CONSTANT,
    FINDING_PLAIN_LOADS,
    FINDING_KINDS
} finding_kind;

typedef struct {
    finding_kind kind;
    const char *detail;   /* completes the kind's title; may be NULL */
    const char *variable; /* may be NULL */
    const char *function; /* the device function at fault, or NULL for the kernel itself */
    uint32_t bytes;       /* of local memory, or 0 */
    bool guessed_variable, guessed_bytes, guessed_kind;
    place at, inlined_at;
} finding;

const char *finding_key(finding_kind kind); /* as JSON has it */
const char *finding_message(const finding *found);
const char *finding_advice(const finding *found);

typedef enum { ANSWER_UNKNOWN, ANSWER_NO, ANSWER_YES } answer;

typedef struct {
    const char *name, *type; /* either may be NULL */
    uint32_t offset, bytes;  /* in constant bank 0 */
    bool copied_to_local;
    bool read_only_path, read_plainly, written; /* seen of the memory that it points to */
} argument;

typedef struct {
    const char *name, *arch;
    bool debug, relocatable, has_lines;
    GArray *constants; /* extent */
} module_report;

typedef struct {
    const char *name, *symbol;
    const module_report *module;
    place at;
    GArray *arguments;
    uint32_t argument_bytes, registers, shared_bytes;
    GArray *shared_arrays; /* extent; NULL without PTX */
    answer dynamic_shared;
    uint32_t local_bytes; /* a lower bound, if `unbounded` */
    bool unbounded;
    uint32_t spill_store_bytes, spill_load_bytes;
    occupancy residency;
    GArray *findings;
} kernel_report;

typedef struct {
    const char *file, *arch;
    gpu_model device;
    GPtrArray *modules, *kernels; /* The kernels are sorted, worst first. */
    GPtrArray *notes;             /* strings: what a reader should know of this input */
    GPtrArray *regressions;       /* strings */
} report;

report *report_new(const char *file);
void report_free(report *all);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(report, report_free)

/* These two add an empty member, which `all` owns. */
module_report *report_add_module(report *all);
kernel_report *report_add_kernel(report *all);

/* Moves the modules and kernels of `part` to `all`, and frees it. */
void report_absorb(report *all, report *part);

void report_sort(report *all);

/* "800 B", "unknown" or "unknown (at least 800 B)" */
const char *local_text(bool unbounded, uint64_t bytes);

unsigned count_findings(const kernel_report *kernel, finding_kind kind);

void report_print(const report *all, bool everything);
void report_print_json(const report *all);

#endif
