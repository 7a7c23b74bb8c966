#include "daemon/model/table.h"

#include <sys/param.h>

struct table *table_new(struct schema *schema, size_t row_count)
{
	size_t rows_size = row_count * sizeof(struct table_row);
	size_t headers_size = rows_size + schema->column_count * sizeof(struct table_column);
	size_t size = headers_size + row_count * schema->row_size + schema->system_row_size -
		      schema->row_size;
	struct table *table = xcalloc(1, sizeof(*table) + size);

	*table = (struct table){ .schema = REF(schema),
				 .row_count = row_count,
				 .rows = (struct table_row *)table->storage,
				 .columns = (struct table_column *)(table->storage + rows_size),
				 .data = table->storage + headers_size,
				 .storage_size = size };
	return table;
}

void table_free(struct table *table)
{
	if (table)
		schema_unref(table->schema);
	free(table);
}

struct table *table_new_union(struct schema *schema, const struct table *first,
			      const struct table *second)
{
	AUTO(domain_list_clear) struct domain_list list = {};

	for (size_t i = 0; i < first->row_count; i++)
		domain_list_add(&list, first->rows[i].domain);
	for (size_t i = 0; second && i < second->row_count; i++)
		domain_list_add(&list, second->rows[i].domain);
	struct table *table = table_new(schema, list.count);
	for (size_t i = 0; i < list.count; i++)
		table->rows[i].domain = list.domains[i];
	return table;
}

int table_find_row(const struct table *table, struct domain domain)
{
	const struct table_row *row =
		table ? ARRAY_SEARCH(&domain, table->rows, table->row_count, domain_compare)
		      : nullptr;

	return row ? (int)(row - table->rows) : -1;
}

static void merge_counter(struct counter *sum, const struct counter *later)
{
	sum->delta += later->delta;
	sum->duration_ns += later->duration_ns;
	sum->total = later->has_total ? later->total : sum->total;
	sum->has_total |= later->has_total;
}

static void merge_gauge(struct gauge *sum, const struct gauge *later)
{
	if (later->time_ns && sum->time_ns)
		*sum = (struct gauge){ later->last, MIN(sum->minimum, later->minimum),
				       MAX(sum->maximum, later->maximum), later->time_ns };
	else if (later->time_ns)
		*sum = *later;
}

static void merge_data_point(const struct series_descriptor *series, void *sum, const void *later)
{
	struct perf_count *count = sum;

	switch (series->type) {
	case SERIES_COUNTER:
		for (size_t i = 0; i <= series->extra_elements; i++)
			merge_counter((struct counter *)sum + i, (const struct counter *)later + i);
		break;
	case SERIES_GAUGE:
		merge_gauge(sum, later);
		break;
	case SERIES_PERF:
		/* The total is the latest. It is 0 in a late delta and in an absent data point. */
		if (perf_count_get_total(later))
			count->total_low = count->total_high = 0;
		perf_count_add(count, later);
		break;
	}
}

void table_add(struct table *sum, const struct table *later)
{
	const struct schema *schema = later->schema;
	AUTO_FREE int *columns = xcalloc(schema->column_count, sizeof(int));

	sum->duration_ns += later->duration_ns;
	for (size_t i = 0; i < schema->column_count; i++) {
		columns[i] = sum->schema == schema
				     ? (int)i
				     : schema_find_id(sum->schema, schema->columns[i].id);
		if (columns[i] < 0)
			continue;
		sum->columns[columns[i]].duration_ns += later->columns[i].duration_ns;
		sum->columns[columns[i]].fingerprint += later->columns[i].fingerprint;
	}
	for (size_t row = 0, sum_row = 0; row < later->row_count; row++) {
		while (domain_compare(&sum->rows[sum_row], &later->rows[row]) < 0)
			sum_row++;
		sum->rows[sum_row].duration_ns += later->rows[row].duration_ns;
		for (size_t i = 0; i < schema->column_count; i++)
			if (columns[i] >= 0 && table_has_data_point(later, row, i))
				merge_data_point(&schema->columns[i],
						 table_get(sum, sum_row, (size_t)columns[i]),
						 table_get(later, row, i));
	}
}

static bool has_all_rows(const struct table *table, const struct table *other)
{
	return !ARRAY_FIND(row, other->rows, other->row_count,
			   table_find_row(table, row->domain) < 0);
}

struct table *table_merge(struct table *sum, const struct table *later)
{
	if (!sum) {
		sum = table_new_union(later->schema, later, nullptr);
	} else if (sum->schema != later->schema || !has_all_rows(sum, later)) {
		/* The latest schema describes the entity, and a late delta's is not the latest. */
		struct schema *schema = later->duration_ns
						? schema_merge(sum->schema, later->schema)
						: schema_merge(later->schema, sum->schema);
		struct table *wider = table_new_union(schema, sum, later);

		table_add(wider, sum);
		table_free(sum);
		schema_unref(schema);
		sum = wider;
	}
	table_add(sum, later);
	return sum;
}
