/* Named formulas, from the settings or from a preset. */
#pragma once

#include "config/formula.h"

constexpr int METRIC_LIST_MAX = 256;

struct metric_spec {
	/* Valid UTF-8, and unique in its list. */
	char *name;
	/* nullptr for a preset's metric that this CPU cannot give; `meaning` then says why. */
	struct formula *formula;
	/* May be nullptr. */
	char *meaning;
	/* "FILE:LINE". */
	char *origin;
};

struct metric_list {
	struct metric_spec *specs;
	size_t count;
};

const struct metric_spec *metric_list_find(const struct metric_list *list, const char *name);
void metric_list_clear(struct metric_list *list);
