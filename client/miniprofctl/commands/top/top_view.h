/* The selection, expansion and scroll state of top, and its key bindings. */
#pragma once

#include "client/miniprofctl/commands/top/top_model.h"
#include "common/idset.h"

/* The first two kinds each have a heading and a chosen series. CPUs use those of the nodes. */
constexpr int TOP_SECTION_COUNT = TOP_SOCKETS + 1;

struct top_line {
	enum top_kind kind;
	/* nullptr for the heading of the sockets. */
	const struct top_row *row;
};

/* A zeroed struct is the initial view. */
struct top_view {
	/* These point into the model, until it next changes. */
	struct top_line *lines;
	size_t line_count;
	int selected;
	/* Identifies the selected row when lines are added or removed. */
	enum top_kind selected_kind;
	int selected_id;
	/* Each open node's id plus one. */
	struct idset open;
	/* The keys of the graphed series. */
	char *chosen[TOP_SECTION_COUNT];
	bool shows_help;
	/* The scroll offsets at the last redraw, and the number of visible lines. */
	int first_line, first_column[TOP_SECTION_COUNT], first_series, page;
};

void top_view_clear(struct top_view *view);
/* Must be called after each change of the model, before any other function. */
void top_view_rebuild_lines(struct top_view *view, const struct top_model *model);
/* `key` is a result of getch(). */
void top_view_handle_key(struct top_view *view, const struct top_model *model, int key);

bool top_view_is_open(const struct top_view *view, const struct top_row *node);
enum top_kind top_get_section(enum top_kind kind);
