/* Reading and resetting the values from inside the process. */
#include <math.h>
#include <string.h>

#include "client/libminiprof/pages.h"
#include "client/libminiprof/store.h"

#define RATING_NS 2000000
#define RATING_TRIES 8

/* All entries of one kind, name and event. */
struct totals {
	uint64_t count;
	uint64_t sum;
	uint64_t buckets[SEGMENT_BUCKETS];
	uint64_t in_buckets;
	uint64_t calls;
};

struct instant {
	uint64_t ticks;
	int64_t ns;
};

/* Both clocks at once: the try that was least disturbed. */
static struct instant read_clocks(void)
{
	struct instant best = { 0 };
	uint64_t shortest = UINT64_MAX;

	for (int i = 0; i < RATING_TRIES; i++) {
		uint64_t before = miniprof_ticks_(true);
		struct timespec now;

		clock_gettime(CLOCK_MONOTONIC_RAW, &now);
		uint64_t took = miniprof_ticks_(true) - before;
		if (took < shortest) {
			shortest = took;
			best = (struct instant){ before + took / 2,
						 now.tv_sec * INT64_C(1000000000) + now.tv_nsec };
		}
	}
	return best;
}

static double ns_per_tick(void)
{
	static double known;
	struct instant start, end;
	double rate;

	__atomic_load(&known, &rate, __ATOMIC_RELAXED);
	if (rate > 0)
		return rate;
	start = read_clocks();
	do
		end = read_clocks();
	while (end.ns - start.ns < RATING_NS);
	rate = (double)(end.ns - start.ns) / (double)(end.ticks - start.ticks);
	__atomic_store(&known, &rate, __ATOMIC_RELAXED);
	return rate;
}

/* 0 for a region's calls, which are no value of their own. */
static enum miniprof_kind kind_of(const struct entry *entry)
{
	static const enum miniprof_kind kinds[] = {
		[SEGMENT_COUNTER] = MINIPROF_COUNTER,  [SEGMENT_PLAIN] = MINIPROF_PLAIN,
		[SEGMENT_GAUGE] = MINIPROF_GAUGE,      [SEGMENT_SUM] = MINIPROF_REGION,
		[SEGMENT_HISTOGRAM] = MINIPROF_REGION,
	};

	return kinds[entry->public.kind];
}

static bool matches(const struct entry *entry, enum miniprof_kind kind, const char *name,
		    const char *event)
{
	return kind_of(entry) == kind && strcmp(entry->public.name, name) == 0 &&
	       strcmp(entry->public.event, event) == 0;
}

static void add_entry(struct totals *totals, const struct entry *entry)
{
	if (entry_is_variable(entry)) {
		totals->count += entry->variable
					 ? __atomic_load_n(entry->variable, __ATOMIC_RELAXED)
					 : entry->kept;
		return;
	}
	for (size_t row = 0; row < entry->public.rows; row++) {
		const struct miniprof_cell_ *cells = cell_in_row(entry->cell, row);

		if (!miniprof_pages_present(cells))
			continue;
		for (size_t i = 0; i < entry_cell_count(entry); i++) {
			uint64_t count = __atomic_load_n(&cells[i].count, __ATOMIC_RELAXED);

			if (entry->public.kind == SEGMENT_CALLS) {
				totals->calls += count;
				continue;
			}
			totals->count += count;
			totals->sum += __atomic_load_n(&cells[i].sum, __ATOMIC_RELAXED);
			if (entry->public.kind == SEGMENT_HISTOGRAM) {
				totals->buckets[i] += count;
				totals->in_buckets += count;
			}
		}
	}
}

static void describe_region(const struct totals *totals, struct miniprof_value *value)
{
	value->samples = totals->count;
	if (totals->calls > totals->count)
		value->count = totals->calls;
	if (!value->count)
		value->total = 0;
	if (!value->samples)
		return;
	double scale = value->event[0] ? 1 : ns_per_tick();
	value->mean = (double)totals->sum * scale / (double)value->samples;
	value->total =
		(double)totals->sum * scale * ((double)value->count / (double)value->samples);
	if (!totals->in_buckets)
		return;
	value->p50 = segment_percentile(totals->buckets, 0.5) * scale;
	value->p90 = segment_percentile(totals->buckets, 0.9) * scale;
	value->p99 = segment_percentile(totals->buckets, 0.99) * scale;
}

/* Everything but the share. */
static struct miniprof_value read_value(enum miniprof_kind kind, const char *name,
					const char *event)
{
	struct miniprof_value value = {
		.kind = kind, .name = name, .event = event, .share_of = ""
	};
	struct totals totals = { 0 };
	struct host_state host;
	/* It empties the backlog, and keeps a variable's module from being unloaded. */
	bool locked = miniprof_store_lock(&host);

	value.total = value.mean = value.p50 = value.p90 = value.p99 = value.share = NAN;
	TABLE_FOREACH(entry) {
		if (matches(entry, kind, name, event) ||
		    (kind == MINIPROF_REGION && matches(entry, 0, name, "")))
			add_entry(&totals, entry);
		if (entry->public.share_of[0] && matches(entry, kind, name, event))
			value.share_of = entry->public.share_of;
	}
	if (locked)
		miniprof_store_unlock(&host);
	if (kind == MINIPROF_GAUGE)
		value.level = (int64_t)totals.count;
	else
		value.count = totals.count;
	if (kind == MINIPROF_REGION)
		describe_region(&totals, &value);
	return value;
}

static struct miniprof_value value_of(const struct entry *entry)
{
	struct miniprof_value value =
		read_value(kind_of(entry), entry->public.name, entry->public.event);

	if (value.share_of[0]) {
		double whole = read_value(MINIPROF_REGION, value.share_of, value.event).total;

		if (whole > 0)
			value.share = value.total / whole;
	}
	return value;
}

static bool is_first_of_value(const struct entry *entry)
{
	const struct entry *first = miniprof_table_next(nullptr);

	while (!matches(first, kind_of(entry), entry->public.name, entry->public.event))
		first = miniprof_table_next(first);
	return first == entry && kind_of(entry);
}

size_t miniprof_list(struct miniprof_value *values, size_t capacity)
{
	size_t count = 0;

	TABLE_FOREACH(entry) {
		if (!is_first_of_value(entry))
			continue;
		if (count < capacity)
			values[count] = value_of(entry);
		count++;
	}
	return count;
}

bool miniprof_find(const char *name, const char *event, struct miniprof_value *value)
{
	char kept_name[SEGMENT_NAME_SIZE] = "";

	COPY_TEXT(kept_name, name);
	TABLE_FOREACH(entry) {
		if (kind_of(entry) && strcmp(entry->public.name, kept_name) == 0 &&
		    (!event || strcmp(entry->public.event, event) == 0)) {
			*value = value_of(entry);
			return true;
		}
	}
	return false;
}

static void zero_cells(struct miniprof_cell_ *cells, size_t count)
{
	if (!miniprof_pages_present(cells))
		return;
	for (size_t i = 0; i < count; i++) {
		__atomic_store_n(&cells[i].count, 0, __ATOMIC_RELAXED);
		__atomic_store_n(&cells[i].sum, 0, __ATOMIC_RELAXED);
	}
}

static void zero_entries(void)
{
	TABLE_FOREACH(entry) {
		if (entry->public.kind == SEGMENT_GAUGE)
			continue;
		entry->kept = 0;
		if (entry->variable)
			__atomic_store_n(entry->variable, 0, __ATOMIC_RELAXED);
		for (size_t row = 0; row < entry->public.rows; row++)
			zero_cells(cell_in_row(entry->cell, row), entry_cell_count(entry));
	}
}

/* Before and after the zeroing, so that no reading in the middle of it is taken for a start. */
static void announce_reset(void)
{
	struct segment_header *header = miniprof_pages_header();

	if (header)
		__atomic_fetch_add(&header->resets, 1, __ATOMIC_SEQ_CST);
}

void miniprof_reset(void)
{
	struct host_state host;

	if (!miniprof_store_lock(&host))
		return;
	/*
	 * An add is a load and a store, and a zero written between the two is undone. So new adds
	 * are sent to the rows of locked adds, and a second pass follows those that were under way.
	 */
	miniprof_store_stop_cpus();
	announce_reset();
	zero_entries();
	sched_yield();
	zero_entries();
	announce_reset();
	miniprof_store_unlock(&host);
}
