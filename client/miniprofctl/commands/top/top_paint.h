/* Terminal setup, and the drawing of text, bars and graphs, clipped to the screen. */
#pragma once

#include "common/error.h"

enum top_style : unsigned char {
	STYLE_PLAIN,
	STYLE_FAINT,
	STYLE_STRONG,
	STYLE_CHOSEN,
	STYLE_SELECTED,
	STYLE_GRAPH,
	STYLE_MEMORY,
	STYLE_LOW,
	STYLE_HIGH,
	STYLE_FULL,
	STYLE_ALARM,
	STYLE_COUNT,
};

struct top_box {
	int y, x, height, width;
};

/* There is one set for UTF-8 locales, and one in ASCII. */
struct top_glyphs {
	const char *closed, *open, *rule, *cut, *more_left, *more_right, *up_down, *left_right;
	const char *bar[9], *graph[9];
};

extern const struct top_glyphs *top_glyphs;

/* Needs top_terminal_close() even after a failure. */
[[nodiscard]] int top_terminal_open(struct error *error);
void top_terminal_close(void);

/* Escapes the text, and truncates it to `width` with a mark. Returns the columns used. */
int top_paint_text(int y, int x, int width, enum top_style style, const char *format, ...)
	PRINTF_LIKE(5, 6);
void top_paint_right_aligned(int y, int x, int width, enum top_style style, const char *text);
/* As above, but draws nothing unless all of `text` fits. */
void top_paint_if_fits(int y, int x, int width, enum top_style style, const char *text);
int top_measure_text(const char *text);
void top_paint_fill(int y, int x, int width, enum top_style style, const char *glyph);

/* Draws nothing for NAN. */
void top_paint_bar(int y, int x, int width, enum top_style style, double share);
/*
 * Draws the last of `count` values, one per column, scaled from 0 to `scale`, and then `age` empty
 * columns. Zero is drawn as the lowest glyph, and NAN as a blank.
 */
void top_paint_graph(struct top_box box, enum top_style style, const float *values, int count,
		     int age, double scale);
