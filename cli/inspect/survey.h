/* From files to their report: compiles, reads the metadata, ranks, and explains. */
#ifndef WORKMEM_CLI_SURVEY_H
#define WORKMEM_CLI_SURVEY_H

#include "explain.h"

typedef struct {
    char **files, **nvcc_flags;
    arch_choice architectures;
    bool omits_strays; /* Code for other GPUs is only named, and not inspected for its own. */
    unsigned sms;      /* 0 for a well-known card */
    analysis_options asked;
    explain_options explain;
} survey_request;

/* The report has at least one kernel. Code that cannot be inspected is listed in it as skipped, and
 * is an error only if nothing else is left. Release the result with report_free. */
report *survey(const survey_request *request, GError **error);

#endif
