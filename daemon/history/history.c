#include "daemon/history/history.h"

#include <sys/param.h>

#include "daemon/history/record.h"

/* The records in a rollup of each level. Rollups keep long queries fast. */
static const uint64_t level_lengths[] = { 1, 16, 256 };
constexpr size_t LEVEL_COUNT = ARRAY_SIZE(level_lengths);

struct history_entry {
	/* The record, then the rollups that end with it, or nullptr. */
	struct record *levels[LEVEL_COUNT];
	size_t size_bytes;
};

static struct history_entry *get_entry(const struct history *history, uint64_t index)
{
	return &history->entries[index % history->capacity];
}

static const struct window *get_header(const struct history *history, uint64_t index)
{
	return get_entry(history, index)->levels[0]->header;
}

static uint64_t get_midpoint(const struct history *history, uint64_t index)
{
	const struct window *header = get_header(history, index);

	return header->end_ns - (header->end_ns - header->start_ns) / 2;
}

/* The level's record or rollup that starts at `first`, or nullptr. */
static const struct record *get_sum(const struct history *history, uint64_t first, size_t level)
{
	return get_entry(history, first + level_lengths[level] - 1)->levels[level];
}

static struct window *merge_range(const struct history *history, uint64_t first, uint64_t next)
{
	struct window *sum = window_new(nullptr);

	for (size_t level; first < next; first += level_lengths[level]) {
		level = LEVEL_COUNT - 1;
		while (level &&
		       (first + level_lengths[level] > next || !get_sum(history, first, level)))
			level--;
		struct window *window = record_decode(get_sum(history, first, level));
		window_merge_tables(sum, window);
		window_unref(window);
	}
	return sum;
}

/* Each plan has new schemas, so equal ones are stored once. */
static struct schema *intern_schema(void *context, struct schema *schema)
{
	struct history *history = context;
	struct history_schema *known = nullptr;

	if (schema->entity.is_temporary)
		return nullptr;
	schema = schema->persistent ?: schema;
	for (size_t i = history->schema_count; !known && i-- > 0;)
		if (history->schemas[i].schema->hash == schema->hash)
			known = &history->schemas[i];
	if (!known) {
		known = APPEND(history->schemas, history->schema_count);
		known->schema = REF(schema);
		history->size_bytes += schema->size_bytes;
	}
	known->last_record = history->next - 1;
	return known->schema;
}

static void grow_ring(struct history *history)
{
	size_t capacity = MAX(64, 2 * history->capacity);
	struct history_entry *entries = xcalloc(capacity, sizeof(*entries));

	for (uint64_t index = history->first; index < history->next; index++)
		entries[index % capacity] = *get_entry(history, index);
	free(history->entries);
	history->entries = entries;
	history->capacity = capacity;
}

void history_append_record(struct history *history, const struct window *window)
{
	uint64_t length = history->next - history->first;

	if (length == history->capacity)
		grow_ring(history);
	struct history_entry *entry = get_entry(history, history->next++);
	*entry = (struct history_entry){ { record_encode(window, intern_schema, history) },
					 2 * sizeof(*entry) };
	entry->size_bytes += entry->levels[0]->size_bytes;
	if (length && get_header(history, history->next - 2)->domains != window->domains)
		entry->size_bytes += window->domains->size_bytes;
	for (size_t level = 1; level < LEVEL_COUNT; level++) {
		if (history->next % level_lengths[level] || length + 1 < level_lengths[level])
			break;
		struct window *rollup =
			merge_range(history, history->next - level_lengths[level], history->next);
		entry->levels[level] = record_encode(rollup, intern_schema, history);
		entry->size_bytes += entry->levels[level]->size_bytes;
		window_unref(rollup);
	}
	history->size_bytes += entry->size_bytes;
}

void history_trim(struct history *history, uint64_t max_span_ns, size_t max_bytes)
{
	while (history->first < history->next &&
	       (history->size_bytes > max_bytes ||
		history_get_end(history) - get_header(history, history->first)->end_ns >=
			max_span_ns)) {
		struct history_entry *entry = get_entry(history, history->first++);

		history->size_bytes -= entry->size_bytes;
		for (size_t level = 0; level < LEVEL_COUNT; level++)
			record_free(entry->levels[level]);
		for (size_t i = history->schema_count; i-- > 0;) {
			if (history->schemas[i].last_record >= history->first)
				continue;
			history->size_bytes -= history->schemas[i].schema->size_bytes;
			schema_unref(history->schemas[i].schema);
			history->schemas[i] = history->schemas[--history->schema_count];
		}
	}
}

void history_clear(struct history *history)
{
	history_trim(history, 0, 0);
	free(history->entries);
	free(history->schemas);
}

uint64_t history_get_start(const struct history *history)
{
	return history->first < history->next ? get_header(history, history->first)->start_ns : 0;
}

uint64_t history_get_end(const struct history *history)
{
	return history->first < history->next ? get_header(history, history->next - 1)->end_ns : 0;
}

static uint64_t find_first_record(const struct history *history, uint64_t time)
{
	uint64_t low = history->first, high = history->next;

	while (low < high) {
		uint64_t index = low + (high - low) / 2;

		if (get_midpoint(history, index) < time)
			low = index + 1;
		else
			high = index;
	}
	return low;
}

uint64_t history_find_midpoint(const struct history *history, uint64_t time)
{
	uint64_t index = find_first_record(history, time);

	return index < history->next ? get_midpoint(history, index) : UINT64_MAX;
}

struct window *history_merge_records(const struct history *history, uint64_t from, uint64_t until)
{
	return merge_range(history, find_first_record(history, from),
			   find_first_record(history, until));
}
