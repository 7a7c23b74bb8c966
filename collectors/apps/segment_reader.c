#include "collectors/apps/segment_reader.h"

#include <string.h>
#include <sys/param.h>
#include <unistd.h>

#include "common/memory.h"

constexpr size_t PAGE_BYTES = 4096;
/* A row for each CPU, and another for threads without rseq. */
constexpr uint32_t MAX_ROWS_PER_CPU = 2;
/* Bounds the time that one file takes. */
constexpr size_t MAX_PAGES_READ = 32768;
constexpr size_t MAX_CELL_BYTES = MAX_PAGES_READ * PAGE_BYTES;

static const char damaged[] = "has a damaged segment";
static const char too_large[] = "has a segment with more than 128 MiB of values";

/* The cells of one row are adjacent, so one read covers many. */
struct page_cache {
	int fd;
	uint64_t offset;
	size_t size;
	size_t reads;
	uint64_t words[PAGE_BYTES / sizeof(uint64_t)];
};

static const uint64_t *read_cached(struct page_cache *cache, uint64_t offset, size_t size)
{
	if (offset < cache->offset || offset + size > cache->offset + cache->size) {
		ssize_t got = pread(cache->fd, cache->words, sizeof(cache->words), (off_t)offset);

		cache->offset = offset;
		cache->size = got < 0 ? 0 : (size_t)got;
		cache->reads++;
		if (cache->size < size)
			return nullptr;
	}
	return &cache->words[(offset - cache->offset) / sizeof(uint64_t)];
}

bool segment_read_header(int fd, struct segment_header *header)
{
	return pread(fd, header, sizeof(*header), 0) == sizeof(*header) &&
	       header->magic == SEGMENT_MAGIC;
}

static size_t get_cell_size(const struct segment_entry *entry)
{
	if (entry->kind < SEGMENT_SUM)
		return sizeof(uint64_t);
	return sizeof(struct segment_cell) * (entry->kind == SEGMENT_SUM ? 1 : SEGMENT_BUCKETS);
}

#define IS_TERMINATED(text) (memchr(text, '\0', sizeof(text)) != nullptr)

static bool is_valid_entry(const struct segment_entry *entry, uint32_t cpu_count)
{
	return entry->kind >= SEGMENT_COUNTER && entry->kind <= SEGMENT_HISTOGRAM &&
	       entry->rows >= 1 && entry->rows <= MAX_ROWS_PER_CPU * cpu_count &&
	       entry->offset <= SEGMENT_MAX_BYTES && entry->stride <= SEGMENT_MAX_BYTES &&
	       (entry->offset | entry->stride) % sizeof(uint64_t) == 0 &&
	       IS_TERMINATED(entry->name) && IS_TERMINATED(entry->event) &&
	       IS_TERMINATED(entry->share_of);
}

static struct series *add_series(struct app *app, const struct segment_entry *entry,
				 enum segment_kind kind, size_t node_count)
{
	struct series *series = APPEND(app->series, app->series_count);

	series->kind = MIN(kind, SEGMENT_SUM);
	memcpy(series->name, entry->name, sizeof(series->name));
	memcpy(series->share_of, entry->share_of, sizeof(series->share_of));
	if (kind >= SEGMENT_SUM)
		memcpy(series->event, entry->event, sizeof(series->event));
	if (kind != SEGMENT_PLAIN && kind != SEGMENT_GAUGE)
		series->nodes = xcalloc(node_count, sizeof(*series->nodes));
	if (kind == SEGMENT_HISTOGRAM)
		series->buckets = xcalloc(SEGMENT_BUCKETS, sizeof(*series->buckets));
	return series;
}

static void add_row(struct series *series, const uint64_t *words, int node)
{
	struct segment_cell row = { words[0], series->kind == SEGMENT_SUM ? words[1] : 0 };

	if (series->buckets)
		series->buckets[0] += words[0];
	for (size_t i = 1; series->buckets && i < SEGMENT_BUCKETS; i++) {
		series->buckets[i] += words[2 * i];
		cell_add(&row, (struct segment_cell){ words[2 * i], words[2 * i + 1] });
	}
	cell_add(&series->total, row);
	if (series->nodes && node >= 0)
		cell_add(&series->nodes[node], row);
}

static int compare_strings(const void *a, const void *b)
{
	return strcmp(*(const char *const *)a, *(const char *const *)b);
}

/* A region that does not count its calls has measured them all. */
static void add_implied_calls(struct app *app, const struct segment_entry *entries, size_t count,
			      size_t node_count)
{
	const char *counted[SEGMENT_MAX_ENTRIES];
	size_t names = 0;

	for (size_t i = 0; i < count; i++)
		if (entries[i].kind == SEGMENT_CALLS)
			counted[names++] = entries[i].name;
	ARRAY_SORT(counted, names, compare_strings);
	for (size_t i = 0; i < count; i++) {
		const char *name = entries[i].name;

		if (entries[i].kind < SEGMENT_SUM ||
		    ARRAY_SEARCH(&name, counted, names, compare_strings))
			continue;
		struct series *series = add_series(app, &entries[i], SEGMENT_CALLS, node_count);
		series->total.count = app->series[i].total.count;
		for (size_t node = 0; node < node_count; node++)
			series->nodes[node].count = app->series[i].nodes[node].count;
	}
}

static const char *read_rows(struct page_cache *cache, const struct segment_header *header,
			     const struct segment_entry *entries, const struct app_reading *reading,
			     struct series *series)
{
	for (uint32_t row = 0; row < MAX_ROWS_PER_CPU * header->cpu_count; row++) {
		int cpu = (int)(row % header->cpu_count);
		int node = cpu < reading->cpu_limit ? reading->node_of[cpu] : -1;

		ARRAY_FOREACH(entry, entries, header->entry_count) {
			if (row >= entry->rows)
				continue;
			uint64_t offset = entry->offset + row * entry->stride;
			const uint64_t *words = read_cached(cache, offset, get_cell_size(entry));
			if (!words)
				return damaged;
			add_row(&series[entry - entries], words, node);
		}
		if (cache->reads > MAX_PAGES_READ)
			return too_large;
	}
	return nullptr;
}

const char *segment_read(int fd, const struct segment_header *header,
			 const struct app_reading *reading, struct app *app, size_t *page_count)
{
	struct page_cache cache = { .fd = fd };
	size_t table_size = header->entry_count * sizeof(struct segment_entry);
	size_t bytes = 0;

	if (header->version != SEGMENT_VERSION)
		return "has a segment from another version of libminiprof";
	if (header->entry_count > SEGMENT_MAX_ENTRIES || header->cpu_count < 1 ||
	    header->cpu_count > SEGMENT_MAX_CPUS)
		return damaged;
	AUTO_FREE struct segment_entry *entries = xmalloc(table_size);
	*page_count += table_size / PAGE_BYTES;
	if (pread(fd, entries, table_size, sizeof(*header)) != (ssize_t)table_size)
		return damaged;
	for (size_t i = 0; i < header->entry_count; i++) {
		if (!is_valid_entry(&entries[i], header->cpu_count))
			return damaged;
		bytes += entries[i].rows * get_cell_size(&entries[i]);
	}
	if (bytes > MAX_CELL_BYTES)
		return too_large;

	for (size_t i = 0; i < header->entry_count; i++)
		add_series(app, &entries[i], entries[i].kind, reading->node_count);
	const char *cause = read_rows(&cache, header, entries, reading, app->series);
	size_t min_bytes = (size_t)header->entry_count * header->cpu_count * 16;
	*page_count += MAX(cache.reads, MAX(bytes, min_bytes) / PAGE_BYTES);
	if (!cause)
		add_implied_calls(app, entries, header->entry_count, reading->node_count);
	return cause;
}
