#include "client/miniprofctl/commands/top/top_paint.h"

#include <curses.h>
#include <errno.h>
#include <langinfo.h>
#include <locale.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

#include "common/text.h"

constexpr int EIGHTHS = 8;
constexpr int DEFAULT_COLOR = -1;

static const struct top_glyphs unicode_glyphs = {
	.closed = "▸",
	.open = "▾",
	.rule = "─",
	.cut = "…",
	.more_left = "‹",
	.more_right = "›",
	.up_down = "↑↓",
	.left_right = "←→",
	.bar = { "·", "▏", "▎", "▍", "▌", "▋", "▊", "▉", "█" },
	.graph = { " ", "▁", "▂", "▃", "▄", "▅", "▆", "▇", "█" },
};

static const struct top_glyphs ascii_glyphs = {
	.closed = "+",
	.open = "-",
	.rule = "-",
	.cut = ">",
	.more_left = "<",
	.more_right = ">",
	.up_down = "j/k",
	.left_right = "h/l",
	.bar = { ".", "|", "|", "|", "|", "#", "#", "#", "#" },
	.graph = { " ", "_", ".", "-", ":", "=", "+", "*", "#" },
};

static const struct {
	short color;
	attr_t attributes;
} styles[STYLE_COUNT] = {
	[STYLE_PLAIN] = { DEFAULT_COLOR, A_NORMAL },       [STYLE_FAINT] = { DEFAULT_COLOR, A_DIM },
	[STYLE_STRONG] = { DEFAULT_COLOR, A_BOLD },        [STYLE_CHOSEN] = { COLOR_CYAN, A_BOLD },
	[STYLE_SELECTED] = { COLOR_CYAN, A_REVERSE },      [STYLE_GRAPH] = { COLOR_CYAN, A_NORMAL },
	[STYLE_MEMORY] = { COLOR_MAGENTA, A_NORMAL },      [STYLE_LOW] = { COLOR_GREEN, A_NORMAL },
	[STYLE_HIGH] = { COLOR_YELLOW, A_NORMAL },         [STYLE_FULL] = { COLOR_RED, A_NORMAL },
	[STYLE_ALARM] = { COLOR_RED, A_REVERSE | A_BOLD },
};

const struct top_glyphs *top_glyphs = &ascii_glyphs;
static SCREEN *screen;
static bool uses_color;

static void start_colors(void)
{
	const char *no_color = getenv("NO_COLOR");

	uses_color = !(no_color && *no_color) && has_colors() && start_color() == OK &&
		     use_default_colors() == OK;
	for (int style = 0; uses_color && style < STYLE_COUNT; style++)
		init_pair(style + 1, styles[style].color, DEFAULT_COLOR);
}

int top_terminal_open(struct error *error)
{
	/* Only LC_CTYPE, so that number formats do not depend on the locale. */
	setlocale(LC_CTYPE, "");
	if (strcmp(nl_langinfo(CODESET), "UTF-8") == 0)
		top_glyphs = &unicode_glyphs;
	/* Curses would prefer these variables to the terminal's actual size. */
	unsetenv("COLUMNS");
	unsetenv("LINES");
	screen = newterm(nullptr, stdout, stdin);
	if (!screen || !tigetstr("cup"))
		return FAIL(error, -ENOTTY, "cannot draw on a terminal of type '%s'; check $TERM",
			    getenv("TERM") ?: "");
	cbreak();
	noecho();
	nodelay(stdscr, TRUE);
	keypad(stdscr, TRUE);
	set_escdelay(50);
	curs_set(0);
	start_colors();
	return 0;
}

void top_terminal_close(void)
{
	if (!screen)
		return;
	endwin();
	delscreen(TAKE(screen));
}

static void set_style(enum top_style style)
{
	attrset(styles[style].attributes | (uses_color ? COLOR_PAIR(style + 1) : 0));
}

/* The caller frees the result. Bytes that the locale cannot display are escaped as \xNN. */
static wchar_t *convert_to_wide(const char *text)
{
	AUTO_FREE char *escaped = text_escaped(text, TEXT_FOR_TERMINAL);
	wchar_t *wide = xcalloc(TEXT_ESCAPE_GROWTH * strlen(escaped) + 1, sizeof(*wide));
	wchar_t *end = wide;

	for (const char *next = escaped; *next;) {
		bool is_unsupported = top_glyphs == &ascii_glyphs && (*next & 0x80);
		int length = is_unsupported ? -1 : mbtowc(end, next, MB_CUR_MAX);

		if (length > 0 && wcwidth(*end) >= 0) {
			next += length;
			end++;
		} else {
			end += swprintf(end, TEXT_ESCAPE_GROWTH + 1, L"\\x%02x", *next++ & 0xff);
		}
	}
	return wide;
}

int top_measure_text(const char *text)
{
	AUTO_FREE wchar_t *wide = convert_to_wide(text);

	return wcswidth(wide, wcslen(wide));
}

int top_paint_text(int y, int x, int width, enum top_style style, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);

	AUTO_FREE wchar_t *wide = convert_to_wide(text);
	int count = 0, used = 0;

	width = MIN(width, COLS - x);
	if (width <= 0 || move(y, x) == ERR)
		return 0;
	bool is_truncated = wcswidth(wide, wcslen(wide)) > width;
	while (wide[count] && used + wcwidth(wide[count]) <= width - is_truncated)
		used += wcwidth(wide[count++]);
	set_style(style);
	addnwstr(wide, count);
	if (is_truncated)
		addstr(top_glyphs->cut);
	return used + is_truncated;
}

void top_paint_right_aligned(int y, int x, int width, enum top_style style, const char *text)
{
	int spare = MAX(0, width - top_measure_text(text));

	top_paint_text(y, x + spare, width - spare, style, "%s", text);
}

void top_paint_if_fits(int y, int x, int width, enum top_style style, const char *text)
{
	if (top_measure_text(text) <= width)
		top_paint_right_aligned(y, x, width, style, text);
}

void top_paint_fill(int y, int x, int width, enum top_style style, const char *glyph)
{
	set_style(style);
	for (int i = 0; i < width; i++)
		mvaddstr(y, x + i, glyph);
}

/* How many eighths of cell `index` a length of `eighths` fills. */
static int get_cell_eighths(int eighths, int index)
{
	return MAX(0, MIN(EIGHTHS, eighths - index * EIGHTHS));
}

static int count_eighths(double share, int cells)
{
	return MAX(0, MIN(1, share)) * cells * EIGHTHS + 0.5;
}

void top_paint_bar(int y, int x, int width, enum top_style style, double share)
{
	for (int i = 0; i < width && !isnan(share); i++) {
		int filled = get_cell_eighths(count_eighths(share, width), i);

		top_paint_fill(y, x + i, 1, filled ? style : STYLE_FAINT, top_glyphs->bar[filled]);
	}
}

void top_paint_graph(struct top_box box, enum top_style style, const float *values, int count,
		     int age, double scale)
{
	for (int column = 0; column < box.width; column++) {
		int index = count + age - box.width + column;

		if (index < 0 || index >= count || isnan(values[index]))
			continue;
		double share = scale > 0 ? values[index] / scale : 0;
		int eighths = MAX(1, count_eighths(share, box.height));
		for (int level = 0; level < box.height; level++)
			top_paint_fill(box.y + box.height - 1 - level, box.x + column, 1, style,
				       top_glyphs->graph[get_cell_eighths(eighths, level)]);
	}
}
