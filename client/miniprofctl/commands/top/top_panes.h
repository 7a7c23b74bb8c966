/* The screen of top and its two panes. Each pane scrolls to keep the selection visible. */
#pragma once

#include "client/miniprofctl/commands/top/top_paint.h"
#include "client/miniprofctl/commands/top/top_source.h"
#include "client/miniprofctl/commands/top/top_view.h"

/* Draws the whole screen, at any terminal size. */
void top_draw_screen(struct top_view *view, const struct top_source *source);
/* Draws a heading, and a line for each node, expanded CPU and socket. */
void top_draw_list(struct top_box box, struct top_view *view, const struct top_source *source);
/* Draws every series of the selected line, and a large graph of the chosen series. */
void top_draw_detail(struct top_box box, struct top_view *view, const struct top_source *source);

/* "node 0", "cpu 12", "socket 1" */
struct number_text top_format_line_name(const struct top_line *line);
/* Draws the value or its reason right-aligned, reserving the last column for a mark. */
void top_draw_value(int y, int x, int width, const struct top_series *series, bool is_chosen);
/* Returns the offset nearest to `first` at which `window` is full and contains `index`. */
int top_clamp_scroll(int first, int index, int window, int count);
