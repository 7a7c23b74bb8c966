/* The output formats of stat: tables, CSV, and the single table of a replay. */
#pragma once

#include <jansson.h>

void stat_print_tables(json_t *reply);

/* One record per value. Scripts rely on the order of the columns, so add only at the end. */
void stat_csv_print_header(void);
void stat_csv_print_reply(json_t *reply);

/* A table with a line for each step and row of the history. A zeroed struct is empty. */
struct stat_replay {
	/* The first reply, with the displayed fields of every step in `rows` and `sockets`. */
	json_t *all;
	json_int_t end_ms;
	json_int_t *lengths_ns;
	size_t step_count;
};

/* Events are shown if `with_events` is set, or from the first step that has no metrics. */
void stat_replay_add_step(struct stat_replay *replay, json_t *reply, bool with_events);
/* `every_ns` is the requested step length. Prints nothing for an empty replay. */
void stat_replay_print_table(struct stat_replay *replay, json_int_t every_ns);
void stat_replay_clear(struct stat_replay *replay);
