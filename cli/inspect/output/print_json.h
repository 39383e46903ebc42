/* The report as JSON. docs/inspect.md has the schema: within a version, members are only added. */
#ifndef WORKMEM_CLI_PRINT_JSON_H
#define WORKMEM_CLI_PRINT_JSON_H

#include "../report.h"

void report_print_json(const report *all);

#endif
