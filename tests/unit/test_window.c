/* Properties of the merge rules and of the history, on seeded random records. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/param.h>

#include <cmocka.h>

#include "daemon/history/history.h"

/* Enough for rollups of both levels. */
enum { RECORD_COUNT = 600, NODE_COUNT = 3, VARIANT_COUNT = 3, ENTITY_COUNT = 2 };
enum { PERF_ID = 1, GAUGE_ID, COUNTER_ID };

static uint64_t seed;
static struct domain_map *domains;
static struct schema *schemas[ENTITY_COUNT][VARIANT_COUNT];
static struct window *records[RECORD_COUNT];

static uint64_t draw(uint64_t limit)
{
	return hash_mix(seed++) % limit;
}

/* Of any width, which exercises the history's encoding. */
static uint64_t draw_word(void)
{
	return draw(4) ? hash_mix(seed++) >> draw(64) : 0;
}

static struct schema *make_schema(uint64_t entity_id, int variant)
{
	const struct series_descriptor columns[] = {
		{ PERF_ID, (char *)"perf", .type = SERIES_PERF },
		{ GAUGE_ID, (char *)"gauge", .type = SERIES_GAUGE },
		{ COUNTER_ID, (char *)"counter", .type = SERIES_COUNTER },
		{ 4, (char *)"histogram", .type = SERIES_COUNTER, .scope = SCOPE_SYSTEM,
		  .extra_elements = 5 },
		{ 5, (char *)"other", .type = SERIES_PERF },
	};
	struct schema *schema = schema_new(SOURCE_PERF, &(struct entity){ .id = entity_id });

	/* Each variant has the columns in another order, and all but the first lack one. */
	for (size_t i = variant > 0; i < ARRAY_SIZE(columns); i++)
		schema_add_column(schema, &columns[(i + 2 * variant) % ARRAY_SIZE(columns)]);
	return schema_finish(schema);
}

static void fill_data_point(const struct series_descriptor *column, void *data_point,
			    uint64_t time_ns)
{
	int64_t level = (int64_t)draw_word();

	if (column->type == SERIES_PERF)
		*(struct perf_count *)data_point = (struct perf_count){ draw_word(),
									draw_word(),
									draw_word(),
									draw_word(),
									draw_word(),
									draw_word(),
									draw_word() >> 2,
									draw(2),
									draw(2),
									time_ns ? draw_word() : 0,
									time_ns ? draw(9) : 0,
									draw(256),
									draw(256),
									draw(UINT32_MAX) };
	else if (column->type == SERIES_GAUGE && time_ns && draw(5))
		*(struct gauge *)data_point = (struct gauge){ level, level, level, time_ns };
	for (size_t i = 0; column->type == SERIES_COUNTER && time_ns && i <= column->extra_elements;
	     i++)
		if (draw(5))
			((struct counter *)data_point)[i] =
				(struct counter){ draw_word(), draw_word(), draw(99), true };
}

static void add_random_table(struct window *window, struct schema *schema)
{
	AUTO(domain_list_clear) struct domain_list rows = {};
	struct table *table;

	for (int node = 0; node < NODE_COUNT; node++)
		if (draw(8))
			domain_list_add(&rows, NODE_DOMAIN(node));
	domain_list_add(&rows, SYSTEM_DOMAIN);
	table = window_add_table(window, schema, &rows, window->duration_ns);
	for (size_t row = 0; row < rows.count; row++)
		for (size_t i = 0; i < schema->column_count; i++)
			if (table_has_data_point(table, row, i))
				fill_data_point(&schema->columns[i], table_get(table, row, i),
						window->duration_ns ? window->end_ns : 0);
}

static uint64_t get_start(size_t index)
{
	return (index + 100) * NS_PER_SEC;
}

static struct window *make_record(size_t index)
{
	struct window *window = window_new(domains), *delta;

	window->start_ns = get_start(index);
	window->end_ns = get_start(index + 1);
	window->suspended_ns = draw(1000);
	window->duration_ns = NS_PER_SEC - window->suspended_ns;
	if (draw(50) == 0)
		idset_add(&window->offline_cpus, (int)draw(200));
	for (int entity = 0; entity < ENTITY_COUNT; entity++)
		if (entity == 0 || draw(3))
			add_random_table(window, schemas[entity][draw(VARIANT_COUNT)]);
	if (draw(4) == 0) {
		delta = *APPEND(window->late_deltas, window->late_delta_count) =
			window_new(domains);
		delta->start_ns = get_start(index - draw(40));
		delta->end_ns = window->end_ns + draw(2);
		add_random_table(delta, window->tables[0]->schema);
	}
	return window;
}

static int set_up(void **)
{
	AUTO(idset_clear) struct idset ids = {};

	idset_add(&ids, 0);
	domains = domain_map_update(nullptr, &ids, &(struct cpu_topology){}, &ids);
	for (int i = 0; i < ENTITY_COUNT * VARIANT_COUNT; i++)
		schemas[i / VARIANT_COUNT][i % VARIANT_COUNT] =
			make_schema(i / VARIANT_COUNT, i % VARIANT_COUNT);
	for (size_t i = 0; i < RECORD_COUNT; i++)
		records[i] = make_record(i);
	return 0;
}

static struct window *merge_in_order(size_t first, size_t next)
{
	struct window *sum = window_new(nullptr);

	for (size_t i = first; i < next; i++)
		window_merge_tables(sum, records[i]);
	return sum;
}

static struct window *merge_random_splits(size_t first, size_t next)
{
	struct window *sum, *later;
	size_t middle;

	if (next - first == 1)
		return merge_in_order(first, next);
	middle = first + 1 + draw(next - first - 1);
	sum = merge_random_splits(first, middle);
	later = merge_random_splits(middle, next);
	window_merge_tables(sum, later);
	window_unref(later);
	return sum;
}

/* Releases `actual`. */
static void assert_same_window(struct window *actual, const struct window *expected)
{
	assert_int_equal(actual->start_ns, expected->start_ns);
	assert_int_equal(actual->end_ns, expected->end_ns);
	assert_int_equal(actual->duration_ns, expected->duration_ns);
	assert_int_equal(actual->suspended_ns, expected->suspended_ns);
	assert_true(idset_equal(&actual->offline_cpus, &expected->offline_cpus));
	assert_int_equal(actual->late_delta_count, expected->late_delta_count);
	assert_int_equal(actual->table_count, expected->table_count);
	for (size_t i = 0; i < expected->table_count; i++) {
		const struct table *table = actual->tables[i], *other = expected->tables[i];

		assert_int_equal(table->schema->hash, other->schema->hash);
		assert_int_equal(table->duration_ns, other->duration_ns);
		assert_int_equal(table->storage_size, other->storage_size);
		assert_memory_equal(table->storage, other->storage, other->storage_size);
	}
	window_unref(actual);
}

static void any_split_of_a_range_merges_to_the_same_window(void **)
{
	AUTO(history_clear) struct history history = {};

	for (size_t i = 0; i < RECORD_COUNT; i++)
		history_append_record(&history, records[i]);
	for (int round = 0; round < 100; round++) {
		size_t first = draw(RECORD_COUNT), next = first + 1 + draw(RECORD_COUNT - first);
		struct window *expected = merge_in_order(first, next);

		assert_same_window(merge_random_splits(first, next), expected);
		assert_same_window(
			history_merge_records(&history, get_start(first), get_start(next)),
			expected);
		window_unref(expected);
	}
}

/* Of the machine's node 1, or a zeroed one if the window lacks it. */
static const void *get_data_point(const struct window *window, uint64_t id)
{
	static const struct perf_count zero;
	const struct table *table = window->tables[0];
	int row = table_find_row(table, NODE_DOMAIN(1)), column = schema_find_id(table->schema, id);

	return row < 0 || column < 0 ? &zero : table_get(table, row, column);
}

static void a_merge_follows_the_rule_of_each_type(void **)
{
	size_t first = 100, next = 300;
	struct window *sum = merge_in_order(first, next);
	struct gauge level = { .minimum = INT64_MAX, .maximum = INT64_MIN };
	uint64_t value = 0, delta = 0, total = 0;

	for (size_t i = first; i < next; i++) {
		const struct window *late =
			records[i]->late_delta_count ? records[i]->late_deltas[0] : nullptr;
		const struct counter *counter = get_data_point(records[i], COUNTER_ID);
		const struct gauge *gauge = get_data_point(records[i], GAUGE_ID);

		value += ((const struct perf_count *)get_data_point(records[i], PERF_ID))->value;
		if (late && late->start_ns >= get_start(first) && late->end_ns <= get_start(next))
			value += ((const struct perf_count *)get_data_point(late, PERF_ID))->value;
		delta += counter->delta;
		total = counter->has_total ? counter->total : total;
		if (gauge->time_ns)
			level = (struct gauge){ gauge->last, MIN(level.minimum, gauge->last),
						MAX(level.maximum, gauge->last), gauge->time_ns };
	}
	assert_int_equal(((const struct perf_count *)get_data_point(sum, PERF_ID))->value, value);
	assert_int_equal(((const struct counter *)get_data_point(sum, COUNTER_ID))->delta, delta);
	assert_int_equal(((const struct counter *)get_data_point(sum, COUNTER_ID))->total, total);
	assert_memory_equal(get_data_point(sum, GAUGE_ID), &level, sizeof(level));
	window_unref(sum);
}

static void trimming_the_history_releases_all_its_memory(void **)
{
	AUTO(history_clear) struct history history = {};

	for (size_t i = 0; i < RECORD_COUNT; i++) {
		history_append_record(&history, records[i]);
		history_trim(&history, 1000 * NS_PER_SEC, 100'000);
		assert_in_range(history.size_bytes, 1, 100'000);
		assert_int_equal(history_get_end(&history), get_start(i + 1));
	}
	history_trim(&history, 0, 0);
	assert_int_equal(history.size_bytes, 0);
	assert_int_equal(history.schema_count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_split_of_a_range_merges_to_the_same_window),
		cmocka_unit_test(a_merge_follows_the_rule_of_each_type),
		cmocka_unit_test(trimming_the_history_releases_all_its_memory),
	};

	return cmocka_run_group_tests(tests, set_up, nullptr);
}
