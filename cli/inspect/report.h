/* The answer that `workmem inspect` gives. All strings are interned, and
 * are as the input had them: pass them through printable() on the way to a terminal. */
#ifndef WORKMEM_CLI_REPORT_H
#define WORKMEM_CLI_REPORT_H

#include "../command.h"
#include "code/cubin.h"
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
    FINDING_SELECT_CHAIN,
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
    bool conditional;        /* It holds only under a condition that `detail` states. */
    const char *shares_with; /* what else uses its stack slot, or NULL */
    const char *advice;      /* NULL for its kind's */
    const char *sass;        /* the instructions behind it, a line each; NULL unless asked for */
    place at, inlined_at;
} finding;

typedef enum { ANSWER_UNKNOWN, ANSWER_NO, ANSWER_YES } answer;

typedef struct {
    const char *name, *type; /* either may be NULL */
    uint32_t offset, bytes;  /* in constant bank 0 */
    bool copied_to_local;
    bool read_only_path, read_plainly, written; /* seen of the memory that it points to */
} argument;

typedef struct {
    const char *name;
    const char *arch;       /* of its machine code */
    const char *target;     /* the GPU that it was inspected for */
    const char *built_from; /* "ptx" or "lto" if we compiled it, or NULL */
    gpu_model device;
    bool debug, relocatable, has_lines;
    GArray *constants; /* extent */
} module_report;

typedef struct {
    const char *name, *symbol;
    const module_report *module;
    uint64_t code_bytes;
    bool needs_code; /* Its metadata does not settle the figures that a gate checks. */
    bool explained;  /* Its code was read. Otherwise it has only what its metadata says. */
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

/* Code that was not inspected, so that no gate may pass. */
typedef struct {
    const char *name;
    const char *reason; /* printable already; it may have several lines */
    bool is_error;      /* The command fails even without a gate. */
} skipped_code;

typedef enum { CHANGE_WORSE, CHANGE_BETTER, CHANGE_NEW, CHANGE_GONE, CHANGE_KINDS } change_kind;

typedef struct {
    const char *name, *arch;
    const char *detail; /* "registers 32 -> 40" */
} change;

typedef struct {
    const char *baseline; /* its path; NULL if there was none */
    unsigned matched;
    unsigned matched_by_name; /* of those, the ones whose signature changed */
    GArray *changes[CHANGE_KINDS];
} comparison;

typedef struct {
    GPtrArray *files;             /* strings: as named on the command line */
    unsigned input_count;         /* with a compile_commands.json counted as its files */
    GPtrArray *architectures;     /* strings: the targets */
    const char *arch;             /* the main one of those */
    gpu_model device;             /* and its GPU */
    GPtrArray *modules, *kernels; /* The kernels are sorted, worst first. */
    GPtrArray *notes;             /* strings: what a reader should know of this input */
    GArray *skipped;
    GPtrArray *regressions; /* strings */
    comparison compared;
} report;

report *report_new(void);
void report_free(report *all);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(report, report_free)

/* These two add an empty member, which `all` owns. */
module_report *report_add_module(report *all);
kernel_report *report_add_kernel(report *all);

/* These two pass over what is there already. */
void report_add_note(report *all, const char *note);
void report_skip(report *all, const char *name, const char *reason, bool is_error);

/* Moves the modules and kernels of `part` to `all`, and frees it. */
void report_absorb(report *all, report *part);

void report_sort(report *all);

/* Whether the kernels were inspected for more than one GPU, so that a name alone is not enough. */
bool report_has_several_targets(const report *all);

/* "800 B", "unknown" or "unknown (at least 800 B)" */
const char *local_text(bool unbounded, uint64_t bytes);

unsigned count_findings(const kernel_report *kernel, finding_kind kind);

/* Whether it has a finding, or local memory that is not explained yet. */
bool has_findings(const kernel_report *kernel);

/* Equal for the copies of one kernel in several modules, as templates have; interned. */
const char *kernel_identity(const kernel_report *kernel);

#endif
