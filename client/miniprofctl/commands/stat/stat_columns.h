/* Converts the rows of stat replies to table columns. A field that no row has gets no column. */
#pragma once

#include <jansson.h>

#include "client/miniprofctl/format/table.h"
#include "client/miniprofctl/format/timestamp.h"

/* `marked` adds the mark for missing CPUs. */
void stat_add_key_column(struct table *table, const json_t *rows, const char *by, bool marked);
void stat_add_domain_columns(struct table *table, const json_t *rows, const char *by);
void stat_add_busy_column(struct table *table, const json_t *rows);
void stat_add_metric_columns(struct table *table, const json_t *rows);
void stat_add_event_columns(struct table *table, const json_t *rows);
void stat_add_memory_column(struct table *table, const json_t *rows, const char *section,
			    const char *key, const char *heading);
bool stat_has_metrics(const json_t *rows);
/* Returns the timestamp precision for the end of a window of `window_ns`. */
enum timestamp_fields stat_get_time_fields(json_int_t window_ns);
