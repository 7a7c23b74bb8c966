/* The data of top: the current value and recent history of each node, socket and CPU. */
#pragma once

#include <jansson.h>
#include <stdint.h>

#include "client/miniprofctl/format/number.h"

/* The number of steps in a series' history, and so the maximum width of a graph. */
constexpr int TOP_STEPS = 240;

#define TOP_KEY_BUSY "row/cpu_utilization"
#define TOP_KEY_MEMORY "row/used_share"
#define TOP_MARK_ESTIMATE "~"

enum top_kind : unsigned char { TOP_NODES, TOP_SOCKETS, TOP_CPUS, TOP_KIND_COUNT };
extern const char *const top_kind_names[TOP_KIND_COUNT];

struct top_series {
	/* Identifies the series across rows, as "SECTION/NAME", such as "metrics/ipc". */
	char *key;
	/* `name` points into `key`. `unit` is nullptr unless the series is an event. */
	char *name, *unit, *label;
	/* NAN if it was not measured, and `text` is then the reason. */
	double value;
	struct number_text text;
	const char *mark;
	/* The newest is last, and a gap is NAN. */
	float history[TOP_STEPS];
};

struct top_row {
	/* -1 stands for the CPUs outside every node. */
	int id, node;
	/* The row in the last reply. */
	json_t *json;
	struct top_series **series;
	size_t series_count;
};

struct top_group {
	struct top_row *rows;
	size_t row_count;
	/* The end of the newest step, on the daemon's clock. */
	int64_t time_ms;
};

/* A zeroed struct with a `step_ns` is an empty model. */
struct top_model {
	uint64_t step_ns;
	struct top_group groups[TOP_KIND_COUNT];
};

void top_model_clear(struct top_model *model);
void top_group_clear(struct top_group *group);
/* Updates group `kind` from a stat reply. Drops the rows and series that `reply` lacks. */
void top_model_apply_reply(struct top_model *model, enum top_kind kind, json_t *reply);
/* Marks every current value as stale, and keeps the history. */
void top_model_invalidate_values(struct top_model *model);

/* Both return nullptr if there is none. The widest row is the one with the most series. */
const struct top_series *top_row_find_series(const struct top_row *row, const char *key);
const struct top_row *top_group_get_widest_row(const struct top_group *group);

struct number_text top_series_format_value(const struct top_series *series, double value);
/* Returns the maximum of the scale that the rows of `group` share, over the last `steps`. */
double top_group_get_scale(const struct top_group *group, const struct top_series *series,
			   int steps);
