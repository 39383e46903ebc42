/* From a file to its report: compiles, unpacks, disassembles and analyses, on every core. */
#ifndef WORKMEM_CLI_SURVEY_H
#define WORKMEM_CLI_SURVEY_H

#include "analysis.h"

typedef struct {
    const char *file;
    const char *arch;           /* NULL to choose one */
    const char *preferred_arch; /* the first choice then */
    unsigned sms;               /* 0 for a well-known card */
    char **nvcc_flags;
    analysis_options asked; /* but for its device, which follows from the architecture */
} survey_request;

/* Release the result with report_free. */
report *survey(const survey_request *request, GError **error);

#endif
