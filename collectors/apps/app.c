#include "collectors/apps/app.h"

#include <string.h>
#include <sys/param.h>

#include "common/memory.h"

static int compare_apps(const void *a, const void *b)
{
	const struct app *left = a, *right = b;

	return COMPARE(left->exited, right->exited)
		       ?: COMPARE(left->pid, right->pid)
		       ?: COMPARE(left->uid, right->uid) ?: strcmp(left->name, right->name);
}

static int compare_series(const void *a, const void *b)
{
	const struct series *left = a, *right = b;

	return COMPARE(series_is_region(left), series_is_region(right))
		       ?: strcmp(left->name, right->name)
		       ?: COMPARE(left->kind == SEGMENT_SUM, right->kind == SEGMENT_SUM)
		       ?: strcmp(left->event, right->event);
}

static void series_clear(struct series *series)
{
	free(series->nodes);
	free(series->buckets);
}

static void merge_series(struct series *sum, struct series *other, size_t node_count)
{
	sum->kind = MAX(sum->kind, other->kind);
	cell_add(&sum->total, other->total);
	if (!sum->share_of[0])
		memcpy(sum->share_of, other->share_of, sizeof(sum->share_of));
	/* A breakdown that only one of them has would not describe the sum. */
	if (!other->nodes)
		free(TAKE(sum->nodes));
	if (!other->buckets)
		free(TAKE(sum->buckets));
	for (size_t i = 0; sum->nodes && other->nodes && i < node_count; i++)
		cell_add(&sum->nodes[i], other->nodes[i]);
	for (size_t i = 0; sum->buckets && other->buckets && i < SEGMENT_BUCKETS; i++)
		sum->buckets[i] += other->buckets[i];
	series_clear(other);
}

static void consolidate_series(struct app *app, size_t node_count)
{
	size_t kept = 0;

	ARRAY_SORT(app->series, app->series_count, compare_series);
	ARRAY_FOREACH(series, app->series, app->series_count)
		if (kept && compare_series(&app->series[kept - 1], series) == 0)
			merge_series(&app->series[kept - 1], series, node_count);
		else
			app->series[kept++] = *series;
	app->series_count = kept;
}

static void merge_app(struct app *sum, struct app *other)
{
	sum->incarnation += other->incarnation;
	sum->dropped += other->dropped;
	ARRAY_FOREACH(series, other->series, other->series_count)
		*APPEND(sum->series, sum->series_count) = *series;
	free(other->series);
}

void app_reading_consolidate(struct app_reading *reading)
{
	size_t kept = 0;

	ARRAY_SORT(reading->apps, reading->app_count, compare_apps);
	ARRAY_FOREACH(app, reading->apps, reading->app_count)
		if (kept && compare_apps(&reading->apps[kept - 1], app) == 0)
			merge_app(&reading->apps[kept - 1], app);
		else
			reading->apps[kept++] = *app;
	reading->app_count = kept;
	ARRAY_FOREACH(app, reading->apps, reading->app_count)
		consolidate_series(app, reading->node_count);
}

const struct app *app_reading_find(const struct app_reading *reading, const struct app *key)
{
	return reading ? ARRAY_SEARCH(key, reading->apps, reading->app_count, compare_apps)
		       : nullptr;
}

const struct series *app_find_series(const struct app *app, const struct series *key)
{
	return app ? ARRAY_SEARCH(key, app->series, app->series_count, compare_series) : nullptr;
}

void app_clear(struct app *app)
{
	ARRAY_FOREACH(series, app->series, app->series_count)
		series_clear(series);
	free(app->series);
	*app = (struct app){};
}

void app_reading_unref(struct app_reading *reading)
{
	if (!UNREF(reading))
		return;
	ARRAY_FOREACH(app, reading->apps, reading->app_count)
		app_clear(app);
	idset_clear(&reading->nodes);
	free(reading->node_of);
	free(reading->apps);
	free(reading->skipped);
	free(reading);
}
