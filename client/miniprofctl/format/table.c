#include "client/miniprofctl/format/table.h"

#include <stdio.h>
#include <sys/param.h>

#include "client/miniprofctl/format/output.h"
#include "common/text.h"

constexpr int GUTTER = 2;

struct cell {
	char *text, *mark;
};

struct column {
	char *heading;
	enum column_flags flags;
	struct cell *cells;
	size_t cell_count;
	int text_width, mark_width;
};

struct remark {
	size_t row;
	char *text;
};

void table_clear(struct table *table)
{
	ARRAY_FOREACH(column, table->columns, table->column_count) {
		ARRAY_FOREACH(cell, column->cells, column->cell_count) {
			free(cell->text);
			free(cell->mark);
		}
		free(column->cells);
		free(column->heading);
	}
	for (size_t i = 0; i < table->remark_count; i++)
		free(table->remarks[i].text);
	free(table->remarks);
	free(table->columns);
}

void table_add_column(struct table *table, const char *heading, enum column_flags flags)
{
	*APPEND(table->columns, table->column_count) = (struct column){
		.heading = text_escaped(heading, TEXT_FOR_TERMINAL),
		.flags = flags,
	};
}

static void append_cell(struct column *column, const char *text)
{
	struct cell *cell = APPEND(column->cells, column->cell_count);

	cell->text = text_escaped(text, TEXT_FOR_TERMINAL);
	column->text_width = MAX(column->text_width, output_measure_text(cell->text));
}

void table_add_cell(struct table *table, const char *text)
{
	append_cell(&table->columns[table->column_count - 1], text);
}

void table_add_row(struct table *table, const char *const texts[])
{
	for (size_t i = 0; i < table->column_count; i++)
		append_cell(&table->columns[i], texts[i]);
}

void table_mark_cell(struct table *table, const char *mark)
{
	struct column *column = &table->columns[table->column_count - 1];
	struct cell *cell = &column->cells[column->cell_count - 1];

	cell->mark = text_escaped(mark, TEXT_FOR_TERMINAL);
	column->mark_width = MAX(column->mark_width, output_measure_text(cell->mark));
}

void table_add_remark(struct table *table, size_t row, const char *text)
{
	*APPEND(table->remarks, table->remark_count) =
		(struct remark){ row, text_escaped(text, TEXT_FOR_TERMINAL) };
}

static int get_column_width(const struct column *column)
{
	return MAX(output_measure_text(column->heading), column->text_width + column->mark_width);
}

/* `spaces` is pending padding, printed only before text so that no line has trailing spaces. */
static void print_text(const char *text, int *spaces)
{
	if (!*text)
		return;
	printf("%*s%s", *spaces, "", text);
	*spaces = 0;
}

/* Line 0 holds the headings. */
static void print_cell(const struct column *column, size_t line, int *spaces)
{
	const char *text = line == 0 ? column->heading : "", *mark = "";

	if (line > 0 && line <= column->cell_count) {
		text = column->cells[line - 1].text;
		mark = column->cells[line - 1].mark ?: "";
	}
	int padding = get_column_width(column) - output_measure_text(text), before = 0;
	if (!(column->flags & COLUMN_LEFT))
		before = line == 0 ? padding : padding - column->mark_width;
	*spaces += before;
	print_text(text, spaces);
	print_text(mark, spaces);
	*spaces += padding - before - output_measure_text(mark) + GUTTER;
}

static void print_block(const struct table *table, size_t key_count, size_t first, size_t end)
{
	size_t remark = 0;

	for (size_t line = 0; line <= table->columns[0].cell_count; line++) {
		int spaces = 0;

		while (remark < table->remark_count && table->remarks[remark].row < line)
			puts(table->remarks[remark++].text);
		for (size_t i = 0; i < key_count; i++)
			print_cell(&table->columns[i], line, &spaces);
		for (size_t i = first; i < end; i++)
			print_cell(&table->columns[i], line, &spaces);
		putchar('\n');
	}
}

/* Returns the end index of the block that starts at `first`. It has at least one column. */
static size_t find_block_end(const struct table *table, size_t first, int free_width)
{
	size_t end = first + 1;

	free_width -= get_column_width(&table->columns[first]);
	for (; end < table->column_count; end++) {
		free_width -= GUTTER + get_column_width(&table->columns[end]);
		if (free_width < 0)
			break;
	}
	return end;
}

void table_print(const struct table *table, const char *title)
{
	int free_width = output_get_width();
	size_t key_count = 0;

	while (key_count < table->column_count && table->columns[key_count].flags & COLUMN_KEY)
		free_width -= get_column_width(&table->columns[key_count++]) + GUTTER;
	for (size_t first = key_count, end; first < table->column_count; first = end) {
		if (title || first > key_count)
			putchar('\n');
		if (title && first == key_count)
			output_print_wrapped("", "%s", title);
		end = find_block_end(table, first, free_width);
		print_block(table, key_count, first, end);
	}
}
