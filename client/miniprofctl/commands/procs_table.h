#pragma once

#include <jansson.h>

/* Prints the report of `procs --json` as a table. */
void procs_print_table(const json_t *report);
