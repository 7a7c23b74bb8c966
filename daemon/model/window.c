#include "daemon/model/window.h"

struct window *window_new(struct domain_map *domains)
{
	return NEW(struct window, .references = 1, .domains = REF(domains));
}

void window_unref(struct window *window)
{
	if (!UNREF(window))
		return;
	for (size_t i = 0; i < window->table_count; i++)
		table_free(window->tables[i]);
	for (size_t i = 0; i < window->late_delta_count; i++)
		window_unref(window->late_deltas[i]);
	free(window->tables);
	free(window->late_deltas);
	idset_clear(&window->offline_cpus);
	idset_clear(&window->isolated_cpus);
	diagnostics_clear(&window->skipped);
	domain_map_unref(window->domains);
	free(window);
}

struct table *window_add_table(struct window *window, struct schema *schema,
			       const struct domain_list *rows, uint64_t duration_ns)
{
	struct table *table = table_new(schema, rows->count);
	/* The fingerprints of adjacent windows add up to that of their union. */
	uint64_t fingerprint =
		duration_ns ? hash_mix(window->end_ns) - hash_mix(window->start_ns) : 0;

	table->duration_ns = duration_ns;
	for (size_t i = 0; i < rows->count; i++)
		table->rows[i] = (struct table_row){ rows->domains[i], duration_ns };
	for (size_t i = 0; i < schema->column_count; i++)
		table->columns[i] = (struct table_column){ duration_ns, fingerprint };
	return *APPEND(window->tables, window->table_count) = table;
}

/* Returns table_count if there is none. The search starts at `hint`. */
static size_t find_index(const struct window *window, enum source source, uint64_t entity_id,
			 size_t hint)
{
	for (size_t i = 0; i < window->table_count; i++) {
		size_t index = (hint + i) % window->table_count;
		const struct schema *schema = window->tables[index]->schema;

		if (schema->source == source && schema->entity.id == entity_id)
			return index;
	}
	return window->table_count;
}

const struct table *window_find_table(const struct window *window, enum source source,
				      uint64_t entity_id)
{
	size_t index = find_index(window, source, entity_id, 0);

	return index < window->table_count ? window->tables[index] : nullptr;
}

static void merge_each_table(struct window *sum, const struct window *later)
{
	for (size_t i = 0; i < later->table_count; i++) {
		const struct schema *schema = later->tables[i]->schema;
		size_t index = find_index(sum, schema->source, schema->entity.id, i);

		if (index == sum->table_count)
			(void)APPEND(sum->tables, sum->table_count);
		sum->tables[index] = table_merge(sum->tables[index], later->tables[i]);
	}
}

static void merge_late_deltas(struct window *sum, const struct window *later)
{
	size_t kept_count = 0;

	for (size_t i = 0; i < later->late_delta_count; i++)
		*APPEND(sum->late_deltas, sum->late_delta_count) = REF(later->late_deltas[i]);
	for (size_t i = 0; i < sum->late_delta_count; i++) {
		struct window *delta = sum->late_deltas[i];

		if (delta->start_ns < sum->start_ns || delta->end_ns > sum->end_ns) {
			sum->late_deltas[kept_count++] = delta;
			continue;
		}
		merge_each_table(sum, delta);
		window_unref(delta);
	}
	sum->late_delta_count = kept_count;
}

void window_merge_tables(struct window *sum, const struct window *later)
{
	if (!sum->domains)
		sum->start_ns = later->start_ns;
	domain_map_unref(sum->domains);
	sum->domains = REF(later->domains);
	sum->end_ns = later->end_ns;
	sum->unix_offset_ns = later->unix_offset_ns;
	sum->duration_ns += later->duration_ns;
	sum->suspended_ns += later->suspended_ns;
	sum->scaling = later->scaling;
	idset_add_all(&sum->offline_cpus, &later->offline_cpus);
	idset_add_all(&sum->isolated_cpus, &later->isolated_cpus);
	diagnostics_copy(&sum->skipped, &later->skipped);
	merge_each_table(sum, later);
	merge_late_deltas(sum, later);
}

void window_get_missing_cpus(const struct window *window, enum reason reason, struct idset *cpus)
{
	const struct table *lateness = window_find_table(window, SOURCE_LATENESS, MACHINE_ID);

	if (reason == REASON_OFFLINE)
		idset_add_all(cpus, &window->offline_cpus);
	if (reason == REASON_ISOLATED)
		idset_add_all(cpus, &window->isolated_cpus);
	for (size_t row = 0; reason == REASON_LATE && lateness && row < lateness->row_count; row++)
		if (((const struct counter *)table_get(lateness, row, 0))->delta)
			idset_add(cpus, lateness->rows[row].domain.cpu);
}
