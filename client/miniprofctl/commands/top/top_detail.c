/* The lower pane, with the details of the selected line. */
#include <sys/param.h>

#include "client/miniprofctl/commands/stat/stat_notes.h"
#include "client/miniprofctl/commands/top/top_panes.h"
#include "client/miniprofctl/reply.h"
#include "common/duration.h"

constexpr int MAX_LABEL_WIDTH = 28;
constexpr int VALUE_WIDTH = 14;
constexpr int BAR_WIDTH = 10;
constexpr int WIDTH_FOR_BARS = 72;
constexpr int AXIS_WIDTH = 12;
constexpr int HEIGHT_FOR_GRAPH = 11;
constexpr int MIN_GRAPH_HEIGHT = 4;
constexpr int MAX_GRAPH_HEIGHT = 12;

struct detail {
	const struct top_source *source;
	const struct top_group *group;
	const struct top_row *row;
	/* nullptr if `row` lacks the chosen series. */
	const struct top_series *chosen;
};

/* Returns the first column after the title's text. */
static int draw_title(int y, int width, const struct top_line *line)
{
	json_t *json = line->row->json;
	const json_t *total = json_object_get(json_object_get(json, "memory"), "total_bytes");
	AUTO_FREE char *nodes = reply_join_items(json_object_get(json, "nodes"), ",");
	const struct number_text name = top_format_line_name(line);
	int x = 1 + top_paint_text(y, 1, width - 1, STYLE_STRONG, " %s ", name.text);

	if (json_object_get(json, "cpu"))
		x += top_paint_text(y, x, width - x, STYLE_PLAIN, " core %lld, socket %lld ",
				    reply_get_integer(json, "core"),
				    reply_get_integer(json, "socket"));
	else if (*nodes)
		x += top_paint_text(y, x, width - x, STYLE_PLAIN, " nodes %s ",
				    number_format_list(nodes).text);
	else
		x += top_paint_text(y, x, width - x, STYLE_PLAIN, " CPUs %s ",
				    number_format_list(reply_get_text(json, "cpus")).text);
	if (json_is_number(total))
		x += top_paint_text(y, x, width - x, STYLE_PLAIN, " %s ",
				    number_format_bytes(json_number_value(total)).text);
	REPLY_FOREACH_FIELD(reason, cpus, json_object_get(json, "missing"))
		x += top_paint_text(y, x, width - x, STYLE_HIGH, " %s: CPU %s ",
				    stat_get_reason_label(reason),
				    number_format_list(json_string_value(cpus) ?: "").text);
	top_paint_fill(y, 0, 1, STYLE_FAINT, top_glyphs->rule);
	top_paint_fill(y, x, width - x, STYLE_FAINT, top_glyphs->rule);
	return x;
}

static void draw_series(int y, int width, int label_width, const struct detail *detail,
			const struct top_series *series)
{
	bool is_chosen = series == detail->chosen;
	int bar_width = width >= WIDTH_FOR_BARS ? BAR_WIDTH : 0;
	int bar_x = 2 + label_width + VALUE_WIDTH + 1;
	struct top_box graph = { y, bar_x + bar_width + !!bar_width, 1, 0 };

	graph.width = MIN(TOP_STEPS, width - graph.x);
	double scale = top_group_get_scale(detail->group, series, MAX(1, graph.width));
	top_paint_text(y, 0, 2 + label_width, is_chosen ? STYLE_CHOSEN : STYLE_PLAIN, "%s %s",
		       is_chosen ? top_glyphs->more_right : " ", series->label);
	top_draw_value(y, 2 + label_width, MIN(VALUE_WIDTH, width - 2 - label_width), series,
		       is_chosen);
	top_paint_bar(y, bar_x, bar_width, is_chosen ? STYLE_GRAPH : STYLE_LOW,
		      series->value / (scale > 0 ? scale : 1));
	top_paint_graph(graph, is_chosen ? STYLE_GRAPH : STYLE_FAINT, series->history, TOP_STEPS,
			top_source_get_age(detail->source), scale);
}

static void draw_series_list(struct top_box box, const struct detail *detail, int *first)
{
	const struct top_row *row = detail->row;
	int count = row->series_count, label_width = 0, chosen = *first;

	for (int i = 0; i < count; i++) {
		label_width = MAX(label_width, top_measure_text(row->series[i]->label));
		if (row->series[i] == detail->chosen)
			chosen = i;
	}
	label_width = MIN(label_width, MIN(MAX_LABEL_WIDTH, box.width / 2));
	*first = top_clamp_scroll(*first, chosen, box.height, count);
	for (int i = 0; i < box.height && *first + i < count; i++)
		draw_series(box.y + i, box.width, label_width, detail, row->series[*first + i]);
}

/* The last line of the box is the time axis. */
static void draw_graph(struct top_box box, const struct detail *detail)
{
	const struct top_series *series = detail->chosen;
	struct top_box plot = { box.y, AXIS_WIDTH, box.height - 1,
				MIN(TOP_STEPS, box.width - AXIS_WIDTH) };
	double scale = top_group_get_scale(detail->group, series, plot.width);
	int axis = plot.y + plot.height;

	if (scale > 0)
		top_paint_right_aligned(plot.y, 0, AXIS_WIDTH - 1, STYLE_FAINT,
					top_series_format_value(series, scale).text);
	top_paint_right_aligned(axis - 1, 0, AXIS_WIDTH - 1, STYLE_FAINT, "0");
	top_paint_graph(plot, STYLE_GRAPH, series->history, TOP_STEPS,
			top_source_get_age(detail->source), scale);
	top_paint_text(axis, plot.x, plot.width, STYLE_FAINT, "%s ago",
		       duration_format(plot.width * detail->source->model.step_ns).text);
	top_paint_right_aligned(axis, plot.x + plot.width - 3, 3, STYLE_FAINT, "now");
	if (plot.width >= top_measure_text(series->label) + 30)
		top_paint_text(axis, plot.x + (plot.width - top_measure_text(series->label)) / 2,
			       plot.width, STYLE_CHOSEN, "%s", series->label);
}

void top_draw_detail(struct top_box box, struct top_view *view, const struct top_source *source)
{
	const struct top_line *line = &view->lines[view->selected];
	struct detail detail = {
		.source = source,
		.group = &source->model.groups[line->kind],
		.row = line->row,
		.chosen = top_row_find_series(line->row, view->chosen[top_get_section(line->kind)]),
	};
	int title_y = box.y, title_end = draw_title(box.y, box.width, line);
	int count = line->row->series_count;

	box.y++;
	box.height--;
	if (detail.chosen && box.height >= HEIGHT_FOR_GRAPH && box.width >= 3 * AXIS_WIDTH) {
		struct top_box graph = box;
		int spare = box.height - count;

		graph.height = 1 + MIN(MAX_GRAPH_HEIGHT, MAX(MIN_GRAPH_HEIGHT, spare - 1));
		draw_graph(graph, &detail);
		box.y += graph.height;
		box.height -= graph.height;
	}
	draw_series_list(box, &detail, &view->first_series);
	AUTO_FREE char *position = xasprintf(" series %d-%d of %d ", view->first_series + 1,
					     view->first_series + box.height, count);
	if (count > box.height)
		top_paint_if_fits(title_y, title_end, box.width - title_end - 1, STYLE_FAINT,
				  position);
}
