/* C++ symbols as the source spells them. Results are interned. */
#ifndef WORKMEM_CLI_DEMANGLE_H
#define WORKMEM_CLI_DEMANGLE_H

#include "../../text.h"

/* "void ns::scale<4>(float*, int)". Unlike the symbol, it is the same in every build. */
const char *full_name(const char *symbol);

/* "ns::scale<4>" */
const char *short_name(const char *symbol);

/* "ns::scale<4>", of the full name "void ns::scale<4>(float*, int)" */
const char *without_parameters(const char *name);

/* "ns::scale", of "ns::scale<4>" */
const char *without_template_arguments(const char *name);

/* "tile", of "kernel(float*)::tile" */
const char *variable_name(const char *symbol);

/* The types between a function's parentheses; none for a C name. Release with g_ptr_array_unref. */
GPtrArray *parameter_types(const char *symbol);

#endif
