#include "client/miniprofctl/commands/top/top_view.h"

#include <curses.h>
#include <sys/param.h>

#include "common/memory.h"

void top_view_clear(struct top_view *view)
{
	free(view->lines);
	idset_clear(&view->open);
	for (int section = 0; section < TOP_SECTION_COUNT; section++)
		free(view->chosen[section]);
}

bool top_view_is_open(const struct top_view *view, const struct top_row *node)
{
	return idset_has(&view->open, node->id + 1);
}

enum top_kind top_get_section(enum top_kind kind)
{
	return kind == TOP_SOCKETS ? TOP_SOCKETS : TOP_NODES;
}

static void add_line(struct top_view *view, enum top_kind kind, const struct top_row *row)
{
	if (row && kind == view->selected_kind && row->id == view->selected_id)
		view->selected = view->line_count;
	*APPEND(view->lines, view->line_count) = (struct top_line){ kind, row };
}

static void select_line(struct top_view *view, int index)
{
	int past_heading = index < view->selected && index > 0 ? -1 : 1;

	if (view->line_count == 0)
		return;
	index = MAX(0, MIN(index, (int)view->line_count - 1));
	while (!view->lines[index].row)
		index += past_heading;
	view->selected = index;
	view->selected_kind = view->lines[index].kind;
	view->selected_id = view->lines[index].row->id;
}

/* Moves the selection by `by`. If the model lacks the chosen series, starts at the first. */
static void move_series_selection(struct top_view *view, const struct top_model *model,
				  enum top_kind section, int by)
{
	const struct top_row *row = top_group_get_widest_row(&model->groups[section]);
	const struct top_series *chosen = top_row_find_series(row, view->chosen[section]);
	int count = row ? row->series_count : 0, index = 0;

	if (count == 0)
		return;
	while (chosen && row->series[index] != chosen)
		index++;
	free(view->chosen[section]);
	view->chosen[section] = xstrdup(row->series[(index + by + count) % count]->key);
}

void top_view_rebuild_lines(struct top_view *view, const struct top_model *model)
{
	const struct top_group *nodes = &model->groups[TOP_NODES];
	const struct top_group *sockets = &model->groups[TOP_SOCKETS];
	const struct top_group *cpus = &model->groups[TOP_CPUS];

	free(TAKE(view->lines));
	view->line_count = 0;
	ARRAY_FOREACH(node, nodes->rows, nodes->row_count) {
		add_line(view, TOP_NODES, node);
		for (size_t i = 0; top_view_is_open(view, node) && i < cpus->row_count; i++)
			if (cpus->rows[i].node == node->id)
				add_line(view, TOP_CPUS, &cpus->rows[i]);
	}
	if (sockets->row_count > 0)
		add_line(view, TOP_SOCKETS, nullptr);
	for (size_t i = 0; i < sockets->row_count; i++)
		add_line(view, TOP_SOCKETS, &sockets->rows[i]);
	select_line(view, view->selected);
	for (int section = 0; section < TOP_SECTION_COUNT; section++)
		move_series_selection(view, model, section, 0);
}

/* Moves the selection from a CPU to its node. */
static void select_node(struct top_view *view)
{
	while (view->lines[view->selected].kind == TOP_CPUS)
		select_line(view, view->selected - 1);
}

static void set_open(struct top_view *view, const struct top_row *node, bool open)
{
	if (open && node->id >= -1 && node->id < IDSET_LARGEST_ID)
		idset_add(&view->open, node->id + 1);
	else if (top_view_is_open(view, node))
		idset_remove(&view->open, node->id + 1);
}

static void toggle_node(struct top_view *view)
{
	select_node(view);
	const struct top_line *line = &view->lines[view->selected];
	if (line->kind == TOP_NODES)
		set_open(view, line->row, !top_view_is_open(view, line->row));
}

static void toggle_all_nodes(struct top_view *view, const struct top_group *nodes)
{
	bool open = idset_is_empty(&view->open);

	select_node(view);
	for (size_t i = 0; i < nodes->row_count; i++)
		set_open(view, &nodes->rows[i], open);
}

static void handle_list_key(struct top_view *view, const struct top_model *model, int key)
{
	enum top_kind section = top_get_section(view->selected_kind);

	if (key == KEY_UP || key == 'k')
		select_line(view, view->selected - 1);
	else if (key == KEY_DOWN || key == 'j')
		select_line(view, view->selected + 1);
	else if (key == KEY_PPAGE)
		select_line(view, view->selected - view->page);
	else if (key == KEY_NPAGE)
		select_line(view, view->selected + view->page);
	else if (key == KEY_HOME || key == 'g')
		select_line(view, 0);
	else if (key == KEY_END || key == 'G')
		select_line(view, view->line_count);
	else if (key == KEY_LEFT || key == 'h' || key == KEY_BTAB)
		move_series_selection(view, model, section, -1);
	else if (key == KEY_RIGHT || key == 'l' || key == '\t')
		move_series_selection(view, model, section, 1);
	else if (key == KEY_ENTER || key == '\n' || key == ' ')
		toggle_node(view);
	else if (key == 'a')
		toggle_all_nodes(view, &model->groups[TOP_NODES]);
}

void top_view_handle_key(struct top_view *view, const struct top_model *model, int key)
{
	if (view->shows_help || key == '?')
		view->shows_help = !view->shows_help;
	else if (view->line_count > 0)
		handle_list_key(view, model, key);
	top_view_rebuild_lines(view, model);
}
