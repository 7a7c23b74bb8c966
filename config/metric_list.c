#include "config/metric_list.h"

#include <string.h>

const struct metric_spec *metric_list_find(const struct metric_list *list, const char *name)
{
	return ARRAY_FIND(spec, list->specs, list->count, strcmp(spec->name, name) == 0);
}

void metric_list_clear(struct metric_list *list)
{
	ARRAY_FOREACH(spec, list->specs, list->count) {
		free(spec->name);
		formula_unref(spec->formula);
		free(spec->meaning);
		free(spec->origin);
	}
	free(list->specs);
	*list = (struct metric_list){};
}
