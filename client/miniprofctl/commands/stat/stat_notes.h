/* The marks in the stat table, and the notes below it that explain them. */
#pragma once

#include <jansson.h>

#define MARK_GAPS "*"
#define MARK_MISSING_CPUS "!"

/* Whether an event's value is an estimate, or was counted on only some of its CPUs or time. */
bool stat_is_partly_covered(const json_t *event);
/* Returns the table's label for a protocol reason. */
const char *stat_get_reason_label(const char *reason);
/* Explains only the marks and labels that occur in the tables of `reply`. */
void stat_print_notes(json_t *reply);
/* Prints a note if CPU utilization and memory cover another time range than the events. */
void stat_print_kernel_period_note(const json_t *reply);
