#include "client/miniprofctl/commands/top/top_panes.h"

#include <curses.h>
#include <sys/param.h>

#include "client/miniprofctl/commands/stat/stat_notes.h"
#include "client/miniprofctl/format/timestamp.h"
#include "client/miniprofctl/reply.h"
#include "common/duration.h"

constexpr int HEIGHT_FOR_HINTS = 5;
constexpr int HEIGHT_FOR_DETAIL = 12;
constexpr int MIN_DETAIL_HEIGHT = 4;
constexpr int HELP_KEY_WIDTH = 18;

static const struct {
	const char *term, *meaning;
} help[] = {
	{ "Up Down, k j", "select a node, CPU or socket" },
	{ "PgUp PgDn, g G", "a page at a time, or the first and the last" },
	{ "Left Right, h l", "choose the series to graph" },
	{ "Enter, Space", "show or hide the node's CPUs" },
	{ "a", "show or hide all CPUs" },
	{ "q", "quit" },
	{ "", "" },
	{ "4.10G" TOP_MARK_ESTIMATE, "an estimate: the event was multiplexed" },
	{ "4.10G" MARK_GAPS, "lacks some CPUs or time, and is not scaled up for them" },
	{ "node 1" MARK_MISSING_CPUS, "some of its CPUs did not take part" },
	{ TEXT_NO_VALUE, "an input was not measured, or the divisor is zero" },
	{ "a gap in a graph", "not measured; zero is the lowest mark" },
	{ "", "" },
	{ "", "Nodes share one scale for each series, and so do CPUs." },
};

static void draw_help(struct top_box box)
{
	for (int i = 0; i < (int)ARRAY_SIZE(help) && i < box.height; i++) {
		top_paint_text(box.y + i, 1, HELP_KEY_WIDTH, STYLE_CHOSEN, "%s", help[i].term);
		top_paint_text(box.y + i, 1 + HELP_KEY_WIDTH, COLS, STYLE_PLAIN, "%s",
			       help[i].meaning);
	}
}

static size_t count_cpus(const struct top_group *nodes)
{
	AUTO(idset_clear) struct idset cpus = {};
	size_t count = 0;

	for (size_t i = 0; i < nodes->row_count; i++)
		if (idset_parse(&cpus, reply_get_text(nodes->rows[i].json, "cpus")) == 0)
			count += idset_count(&cpus);
	return count;
}

static void draw_title(const struct top_source *source)
{
	const struct top_group *nodes = &source->model.groups[TOP_NODES];
	size_t cpus = count_cpus(nodes);

	if (source->error_text) {
		top_paint_fill(0, 0, COLS, STYLE_ALARM, " ");
		top_paint_text(0, 0, COLS, STYLE_ALARM, "%s; reconnecting", source->error_text);
		return;
	}
	int x = top_paint_text(0, 0, COLS, STYLE_STRONG, "miniprof  ");
	if (!source->is_current) {
		top_paint_text(0, x, COLS, STYLE_PLAIN, "waiting for the first interval to end");
		return;
	}
	x += top_paint_text(0, x, COLS, STYLE_PLAIN, "%zu node%s, %zu CPU%s", nodes->row_count,
			    nodes->row_count == 1 ? "" : "s", cpus, cpus == 1 ? "" : "s");
	AUTO_FREE char *clock_text =
		xasprintf("  every %s  %s", duration_format(source->model.step_ns).text,
			  timestamp_format(nodes->time_ms, TIMESTAMP_TIME).text);
	top_paint_if_fits(0, x, COLS - x, STYLE_PLAIN, clock_text);
}

/* In order of priority, because a narrow screen omits the last hints. */
static void draw_hints(int y, const struct top_view *view)
{
	const char *const hints[][2] = {
		{ "q", "quit" },
		{ "?", view->shows_help ? "back" : "help" },
		{ top_glyphs->up_down, "select" },
		{ top_glyphs->left_right, "series" },
		{ "Enter", "CPUs" },
		{ "a", "all CPUs" },
	};
	int x = 0;

	for (size_t i = 0; i < ARRAY_SIZE(hints); i++) {
		if (x + top_measure_text(hints[i][0]) + 1 + top_measure_text(hints[i][1]) > COLS)
			break;
		x += top_paint_text(y, x, COLS, STYLE_CHOSEN, "%s ", hints[i][0]);
		x += top_paint_text(y, x, COLS, STYLE_FAINT, "%s", hints[i][1]) + 3;
	}
}

/* The list gets a line per row, unless that would leave too little height for the detail pane. */
static void draw_panes(struct top_box box, struct top_view *view, const struct top_source *source)
{
	struct top_box list = box, detail = box;

	if (box.height >= HEIGHT_FOR_DETAIL)
		list.height = MIN((int)view->line_count + 1,
				  box.height - MAX(MIN_DETAIL_HEIGHT, box.height / 5));
	top_draw_list(list, view, source);
	detail.y += list.height;
	detail.height -= list.height;
	if (detail.height > 0)
		top_draw_detail(detail, view, source);
}

void top_draw_screen(struct top_view *view, const struct top_source *source)
{
	bool has_hints = LINES >= HEIGHT_FOR_HINTS;
	struct top_box body = { 1, 0, LINES - 1 - has_hints, COLS };

	erase();
	draw_title(source);
	if (view->shows_help)
		draw_help(body);
	else if (view->line_count > 0 && body.height > 0)
		draw_panes(body, view, source);
	if (has_hints)
		draw_hints(LINES - 1, view);
	refresh();
}
