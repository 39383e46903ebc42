/* Architecture names such as "sm_90a", and which code runs on which GPU. */
#ifndef WORKMEM_CLI_ARCH_H
#define WORKMEM_CLI_ARCH_H

#include "../text.h"

#define DEFAULT_ARCH "sm_90"

bool is_arch(const char *name);

/* 90, of "sm_90a" */
unsigned arch_number(const char *arch);

/* "sm_90", of "sm_90a"; interned */
const char *arch_base(const char *arch);

/* Whether two names mean one GPU: suffixes do not count, and CUDA 13 renamed sm_101 to sm_110. */
bool same_gpu(const char *one, const char *other);

/* Whether the driver can run machine code, or compile PTX, that was built for `code`. */
bool cubin_runs_on(const char *code, const char *gpu);
bool ptx_runs_on(const char *code, const char *gpu);

/* A list of architectures is a GPtrArray of interned names, oldest first, with each GPU once. */
void arch_list_add(GPtrArray *list, const char *arch);
bool arch_list_has(const GPtrArray *list, const char *arch);
const char *arch_list_text(const GPtrArray *list); /* "sm_80, sm_90" */

/* The architectures that the user asked for. */
typedef struct {
    enum { ARCH_DEFAULT, ARCH_FROM_BASELINE, ARCH_NAMED, ARCH_ALL } how;
    GPtrArray *list; /* never empty; DEFAULT_ARCH alone for ARCH_DEFAULT and ARCH_ALL */
} arch_choice;

#endif
