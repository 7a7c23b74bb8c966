/*
 * The list of a process's entries, and where their cells lie. It takes no lock: entries are only
 * ever appended, each by one compare-and-swap.
 *
 * An entry has two rows for each CPU: the first is written by restartable sequences and the second
 * by locked adds, which must never meet in one cell. The table keeps no pointer into a module but
 * to its variables, so modules can be unloaded.
 */
#pragma once

#include "client/libminiprof/miniprof.h"
#include "common/segment.h"

/* What an entry and those before it take up. */
struct extent {
	uint32_t entries;
	uint64_t bytes;
	/* A chunk is one stride for each row. These are the next free places in row 0, or 0. */
	uint64_t next_cell, next_histogram;
};

struct entry {
	struct segment_entry public;
	/* The copy in row 0. */
	struct miniprof_cell_ *cell;
	struct extent extent;
	struct entry *next;
	uint64_t method;

	/* A plain counter or a gauge, while its module is loaded. These need the store's lock. */
	uint64_t *variable;
	/* Its value when it was unloaded, or at the last fork. */
	uint64_t kept;
};

struct entry_request {
	enum segment_kind kind;
	const char *name, *event, *share_of;
	/* Stands for what a region measures, and how often. 0 for a counter. */
	uint64_t method;
};

/*
 * Finds an equal entry that holds no variable, or adds one. nullptr if there is no room.
 * The samples of different methods cannot be added up, so later ones get "NAME#2" to "NAME#9".
 */
struct entry *miniprof_table_add(const struct entry_request *request);
/* The first, after nullptr. nullptr after the last. */
struct entry *miniprof_table_next(const struct entry *entry);
/* Known once there is an entry. */
uint32_t miniprof_table_cpus(void);

#define TABLE_FOREACH(item)                                                                        \
	for (struct entry *item = miniprof_table_next(nullptr); item;                              \
	     item = miniprof_table_next(item))

/* Into a field of zeros. A text that is too long is cut between UTF-8 characters. */
void miniprof_copy_text(char *field, size_t size, const char *text);
#define COPY_TEXT(field, text) miniprof_copy_text(field, sizeof(field), text)

static inline bool entry_is_variable(const struct entry *entry)
{
	return entry->public.kind == SEGMENT_PLAIN || entry->public.kind == SEGMENT_GAUGE;
}

static inline size_t entry_cell_count(const struct entry *entry)
{
	return entry->public.kind == SEGMENT_HISTOGRAM ? SEGMENT_BUCKETS : 1;
}

static inline struct miniprof_cell_ *cell_in_row(struct miniprof_cell_ *cell, size_t row)
{
	return cell + row * (MINIPROF_STRIDE_ / sizeof(*cell));
}
