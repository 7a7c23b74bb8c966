/*
 * Lays out a table. Columns that exceed the output width continue in further blocks, each of which
 * repeats the key columns. Nothing is truncated, and all text is escaped for the terminal.
 */
#pragma once

#include <stddef.h>

enum column_flags : unsigned char {
	COLUMN_RIGHT = 0,
	COLUMN_LEFT = 1 << 0,
	/* Identifies the row. Key columns come first. */
	COLUMN_KEY = 1 << 1,
};

/* A zeroed struct is an empty table. */
struct table {
	struct column *columns;
	size_t column_count;
	struct remark *remarks;
	size_t remark_count;
};

void table_clear(struct table *table);
void table_add_column(struct table *table, const char *heading, enum column_flags flags);
/* Appends to the last column. */
void table_add_cell(struct table *table, const char *text);
/* Appends one of `texts` to each column. */
void table_add_row(struct table *table, const char *const texts[]);
/* Sets the suffix of the last column's last cell, once. The cells' texts stay aligned. */
void table_mark_cell(struct table *table, const char *mark);
/* Inserts a separate line above the row with index `row`. Add remarks in row order. */
void table_add_remark(struct table *table, size_t row, const char *text);
/* Prints nothing if there are only key columns. `title` may be nullptr. */
void table_print(const struct table *table, const char *title);
