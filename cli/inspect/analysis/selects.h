/* Finds arrays that are indexed at run time, yet kept in registers.
 *
 * ptxas compares the byte offset with that of every element, and moves the one that matches:
 *
 *     ISETP.EQ.AND P0, PT, R9, 0x4, PT
 *     @P0 MOV R0, R7
 *     ISETP.EQ.AND P1, PT, R9, 0x8, PT ... */
#ifndef WORKMEM_CLI_SELECTS_H
#define WORKMEM_CLI_SELECTS_H

#include "../code/sass.h"

typedef struct {
    unsigned compares;
    uint32_t bytes; /* that the offsets span */
    const site *site;
    const char *sass; /* its first instructions, if their text was kept */
} select_chain;

/* Appends to `chains` those of one routine of the section. */
void find_select_chains(const section *code, unsigned routine, GArray *chains);

#endif
