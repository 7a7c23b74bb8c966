/* A window in the compact form that the history stores. */
#pragma once

#include "daemon/model/window.h"

struct record {
	/* The window without its tables and late deltas. */
	struct window *header;
	struct encoded_table **tables;
	size_t table_count;
	struct record **late_deltas;
	size_t late_delta_count;
	/* Without the schemas and the domain map, which records share. */
	size_t size_bytes;
};

/* Returns the schema to store a table with, or nullptr to omit the table. */
typedef struct schema *schema_selector(void *context, struct schema *schema);

struct record *record_encode(const struct window *window, schema_selector *select, void *context);
struct window *record_decode(const struct record *record);
void record_free(struct record *record);
