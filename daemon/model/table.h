/* A dense array of data points, with a column for each series and a row for each domain. */
#pragma once

#include "daemon/model/data_point.h"
#include "daemon/model/domain.h"
#include "daemon/model/schema.h"

struct table {
	struct schema *schema;
	/* The time over which it was measured, which rates use. 0 in a late delta. */
	uint64_t duration_ns;
	size_t row_count;
	/* Sorted by domain. In a merged table, a row or column may be absent part of the time. */
	struct table_row {
		struct domain domain;
		uint64_t duration_ns;
	} *rows;
	struct table_column {
		uint64_t duration_ns;
		/* Equal for two columns only if they were present at the same times. */
		uint64_t fingerprint;
	} *columns;
	char *data;
	/* Holds the three arrays. Its size is a multiple of 8. */
	size_t storage_size;
	alignas(uint64_t) char storage[];
};

/* The storage is zeroed. */
struct table *table_new(struct schema *schema, size_t row_count);
void table_free(struct table *table);
/* An empty table with this schema and the domains of both tables. `second` may be nullptr. */
struct table *table_new_union(struct schema *schema, const struct table *first,
			      const struct table *second);
/* Applies the merge rules. `sum` must have the rows of `later`; columns it lacks are omitted. */
void table_add(struct table *sum, const struct table *later);
/* Like table_add(), but replaces `sum`, which may be nullptr, if it lacks rows or columns. */
[[nodiscard]] struct table *table_merge(struct table *sum, const struct table *later);
/* The row's index, or -1. `table` may be nullptr. */
int table_find_row(const struct table *table, struct domain domain);

/* The column's first data point in the row. */
static inline void *table_get(const struct table *table, size_t row, size_t column)
{
	return table->data + row * table->schema->row_size + table->schema->columns[column].offset;
}

static inline bool table_has_data_point(const struct table *table, size_t row, size_t column)
{
	return table->schema->columns[column].scope != SCOPE_SYSTEM ||
	       domain_compare(&table->rows[row].domain, &SYSTEM_DOMAIN) == 0;
}
