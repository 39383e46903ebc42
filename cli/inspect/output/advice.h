/* What each kind of finding is called, and what to do about it. */
#ifndef WORKMEM_CLI_ADVICE_H
#define WORKMEM_CLI_ADVICE_H

#include "../report.h"

const char *finding_key(finding_kind kind); /* as JSON has it */
const char *finding_message(const finding *found);
const char *finding_advice(const finding *found);

#endif
