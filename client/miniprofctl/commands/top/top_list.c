/* The upper pane, in which nodes, CPUs and sockets are compared. */
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "client/miniprofctl/commands/stat/stat_notes.h"
#include "client/miniprofctl/commands/top/top_panes.h"
#include "client/miniprofctl/reply.h"

constexpr int NAME_WIDTH = 11;
constexpr int PERCENT_WIDTH = 5;
constexpr int MIN_COLUMN_WIDTH = 7;
constexpr int MAX_COLUMN_WIDTH = 32;
constexpr int WIDTH_FOR_BUSY = 50;
constexpr int WIDTH_FOR_MEMORY = 72;
constexpr double BUSY_HIGH = 0.7;
constexpr double BUSY_FULL = 0.9;

/* The position of a series. A gauge column has a bar beside its number. */
struct list_column {
	const struct top_series *series;
	int x, width;
	bool is_gauge;
};

struct layout {
	struct list_column *columns;
	size_t column_count;
	/* The scrolling columns lie between `left` and `right`, and the graph follows. */
	int left, right, graph_width;
	bool more_left, more_right;
	const struct top_series *chosen;
	double scales[TOP_KIND_COUNT];
};

struct number_text top_format_line_name(const struct top_line *line)
{
	if (line->row->id < 0)
		return number_printf("no node");
	return number_printf("%s %d", top_kind_names[line->kind], line->row->id);
}

int top_clamp_scroll(int first, int index, int window, int count)
{
	first = MAX(MIN(first, index), index - window + 1);
	return MAX(0, MIN(first, count - window));
}

void top_draw_value(int y, int x, int width, const struct top_series *series, bool is_chosen)
{
	enum top_style style = is_chosen ? STYLE_STRONG : STYLE_PLAIN;

	if (!series || isnan(series->value))
		style = STYLE_FAINT;
	top_paint_right_aligned(y, x, width - 1, style, series ? series->text.text : TEXT_ABSENT);
	if (series && width > 0)
		top_paint_text(y, x + width - 1, 1, STYLE_HIGH, "%s", series->mark);
}

static void add_gauge(struct layout *layout, const struct top_series *series, int screen_width)
{
	int width = PERCENT_WIDTH + MAX(7, MIN(20, screen_width / 11));

	if (!series)
		return;
	*APPEND(layout->columns, layout->column_count) =
		(struct list_column){ series, layout->left, width, true };
	layout->left += width + 1;
}

static bool has_column(const struct layout *layout, const struct top_series *series)
{
	return ARRAY_FIND(column, layout->columns, layout->column_count, column->series == series);
}

/* Includes a leading space and a trailing mark. */
static int get_column_width(const struct top_view *view, const struct top_series *series)
{
	int width = MAX(MIN_COLUMN_WIDTH - 2, top_measure_text(series->label));

	ARRAY_FOREACH(line, view->lines, view->line_count) {
		const struct top_series *peer = top_row_find_series(line->row, series->key);

		if (peer)
			width = MAX(width, (int)strlen(peer->text.text));
	}
	return MIN(MAX_COLUMN_WIDTH, width + 2);
}

/* Adds columns for the series from index `first` while they fit. Returns the next index. */
static int add_columns(struct layout *layout, const struct top_view *view,
		       const struct top_row *row, int first)
{
	int x = layout->left, index = first;

	for (; index < (int)row->series_count; index++) {
		const struct top_series *series = row->series[index];

		if (has_column(layout, series))
			continue;
		int width = MIN(get_column_width(view, series), layout->right - layout->left);
		if (width <= 0 || x + width > layout->right)
			break;
		*APPEND(layout->columns, layout->column_count) =
			(struct list_column){ series, x, width, false };
		x += width;
	}
	return index;
}

static void scroll_columns(struct layout *layout, const struct top_view *view,
			   const struct top_row *row, int *first)
{
	size_t gauges = layout->column_count;
	int chosen = 0, end;

	while (row->series[chosen] != layout->chosen)
		chosen++;
	for (*first = MIN(*first, chosen);; ++*first) {
		layout->column_count = gauges;
		end = add_columns(layout, view, row, *first);
		if (end > chosen || *first == chosen)
			break;
	}
	layout->more_left = *first > (int)gauges;
	layout->more_right = end < (int)row->series_count;
}

static void compute_layout(struct layout *layout, enum top_kind section, int width,
			   struct top_view *view, const struct top_model *model)
{
	const struct top_row *row = top_group_get_widest_row(&model->groups[section]);

	layout->chosen = top_row_find_series(row, view->chosen[section]);
	if (!layout->chosen)
		return;
	layout->left = NAME_WIDTH;
	layout->graph_width = width < 2 * NAME_WIDTH + 10 ? 0 : MIN(TOP_STEPS, width / 4);
	layout->right = width - layout->graph_width - (layout->graph_width ? 2 : 0);
	if (width >= WIDTH_FOR_BUSY)
		add_gauge(layout, top_row_find_series(row, TOP_KEY_BUSY), width);
	if (width >= WIDTH_FOR_MEMORY)
		add_gauge(layout, top_row_find_series(row, TOP_KEY_MEMORY), width);
	scroll_columns(layout, view, row, &view->first_column[section]);
	for (int kind = 0; kind < TOP_KIND_COUNT; kind++)
		layout->scales[kind] = top_group_get_scale(&model->groups[kind], layout->chosen,
							   layout->graph_width);
}

static void draw_graph_heading(int y, const struct layout *layout, enum top_kind kind)
{
	const struct top_series *series = layout->chosen;
	AUTO_FREE char *scale =
		xasprintf(" 0-%s", top_series_format_value(series, layout->scales[kind]).text);
	int x = layout->right + 2;
	int used = top_paint_text(y, x, layout->graph_width, STYLE_CHOSEN, "%s", series->label);

	if (layout->scales[kind] > 0)
		top_paint_if_fits(y, x + used, layout->graph_width - used, STYLE_FAINT, scale);
}

static void draw_heading(int y, const struct layout *layout, enum top_kind kind)
{
	ARRAY_FOREACH(column, layout->columns, layout->column_count) {
		const char *label = column->series->label;
		enum top_style style =
			column->series == layout->chosen ? STYLE_CHOSEN : STYLE_FAINT;

		if (column->is_gauge)
			top_paint_text(y, column->x, column->width, style, "%s", label);
		else
			top_paint_right_aligned(y, column->x + 1, column->width - 2, style, label);
	}
	if (layout->more_left)
		top_paint_text(y, layout->left - 1, 1, STYLE_FAINT, "%s", top_glyphs->more_left);
	if (layout->more_right)
		top_paint_text(y, layout->right, 1, STYLE_FAINT, "%s", top_glyphs->more_right);
	if (layout->chosen)
		draw_graph_heading(y, layout, kind);
}

static void draw_gauge(int y, const struct list_column *column, const struct top_series *series,
		       bool is_chosen)
{
	enum top_style style = STYLE_MEMORY;

	if (!series)
		return;
	if (isnan(series->value)) {
		top_paint_text(y, column->x, column->width, STYLE_FAINT, "%s", series->text.text);
		return;
	}
	if (strcmp(series->key, TOP_KEY_BUSY) == 0)
		style = series->value >= BUSY_FULL   ? STYLE_FULL
			: series->value >= BUSY_HIGH ? STYLE_HIGH
						     : STYLE_LOW;
	top_draw_value(y, column->x, PERCENT_WIDTH, series, is_chosen);
	top_paint_bar(y, column->x + PERCENT_WIDTH, column->width - PERCENT_WIDTH, style,
		      series->value);
}

static void draw_name(int y, const struct top_view *view, const struct top_line *line)
{
	bool is_selected = line == &view->lines[view->selected];
	enum top_style style = line->kind == TOP_CPUS ? STYLE_PLAIN : STYLE_STRONG;
	const char *prefix = line->kind == TOP_CPUS ? "  " : " ";

	if (line->kind == TOP_NODES)
		prefix = top_view_is_open(view, line->row) ? top_glyphs->open : top_glyphs->closed;
	if (is_selected) {
		style = STYLE_SELECTED;
		top_paint_fill(y, 0, NAME_WIDTH - 1, style, " ");
	}
	top_paint_text(y, 0, NAME_WIDTH, style, "%s %s%s", prefix, top_format_line_name(line).text,
		       *reply_get_text(line->row->json, "missing_cpus") && line->kind != TOP_CPUS
			       ? MARK_MISSING_CPUS
			       : "");
}

static void draw_values(int y, const struct layout *layout, const struct top_line *line, int age)
{
	if (!layout->chosen)
		return;
	ARRAY_FOREACH(column, layout->columns, layout->column_count) {
		const struct top_series *series =
			top_row_find_series(line->row, column->series->key);
		bool is_chosen = column->series == layout->chosen;

		if (column->is_gauge)
			draw_gauge(y, column, series, is_chosen);
		else
			top_draw_value(y, column->x, column->width, series, is_chosen);
	}
	const struct top_series *drawn = top_row_find_series(line->row, layout->chosen->key);
	if (drawn)
		top_paint_graph((struct top_box){ y, layout->right + 2, 1, layout->graph_width },
				STYLE_GRAPH, drawn->history, TOP_STEPS, age,
				layout->scales[line->kind]);
}

void top_draw_list(struct top_box box, struct top_view *view, const struct top_source *source)
{
	struct layout layouts[TOP_SECTION_COUNT] = {};
	bool has_heading = box.height > 1;
	int y = box.y, count = view->line_count;

	view->page = box.height - has_heading;
	view->first_line = top_clamp_scroll(view->first_line, view->selected, view->page, count);
	for (int section = 0; section < TOP_SECTION_COUNT; section++)
		compute_layout(&layouts[section], section, box.width, view, &source->model);
	const struct top_line *first = &view->lines[view->first_line];
	if (has_heading && first->row)
		draw_heading(y, &layouts[top_get_section(first->kind)], first->kind);
	if (has_heading && count > view->page)
		top_paint_text(y, 0, NAME_WIDTH - 1, STYLE_FAINT, "%d/%d", view->selected + 1,
			       count);
	y += has_heading;
	for (int i = view->first_line; i < count && y < box.y + box.height; i++, y++) {
		const struct top_line *line = &view->lines[i];
		const struct layout *layout = &layouts[top_get_section(line->kind)];

		if (line->row) {
			draw_name(y, view, line);
			draw_values(y, layout, line, top_source_get_age(source));
		} else {
			draw_heading(y, layout, line->kind);
		}
	}
	for (int section = 0; section < TOP_SECTION_COUNT; section++)
		free(layouts[section].columns);
}
