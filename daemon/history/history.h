/* The recent past, as a queue of adjacent records. Times are on the boot clock. */
#pragma once

#include "daemon/model/window.h"

/* Starts zeroed. */
struct history {
	/* A ring buffer. Record n is at n % capacity. */
	struct history_entry *entries;
	size_t capacity;
	uint64_t first;
	uint64_t next;
	/* The distinct schemas of the records. */
	struct history_schema {
		struct schema *schema;
		uint64_t last_record;
	} *schemas;
	size_t schema_count;
	size_t size_bytes;
};

/* Copies the window without its temporary entities and series. */
void history_append_record(struct history *history, const struct window *window);
/* Removes the oldest records until both limits hold. */
void history_trim(struct history *history, uint64_t max_span_ns, size_t max_bytes);
void history_clear(struct history *history);

/* Both are 0 while the history is empty. */
uint64_t history_get_start(const struct history *history);
uint64_t history_get_end(const struct history *history);
/* The first midpoint of a record that is not before `time`, or UINT64_MAX. */
uint64_t history_find_midpoint(const struct history *history, uint64_t time);
/* Merges the records whose midpoint is in [from, until). There must be at least one. */
struct window *history_merge_records(const struct history *history, uint64_t from, uint64_t until);
