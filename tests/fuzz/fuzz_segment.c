/* An application's segment, from the file to the JSON and the Prometheus text that show it. */
#include "collectors/apps/segment_reader.h"
#include "daemon/output/apps_report.h"
#include "daemon/output/prometheus_apps.h"
#include "daemon/sources/app_tables.h"
#include "tests/fuzz/fuzz.h"

#define NODES 2

/* The machine has one CPU in each node. */
static struct app_reading *read_file(int fd, uint64_t time)
{
	struct app_reading *reading = xcalloc(1, sizeof(*reading));
	struct app app = { .pid = 1, .is_pid_verified = true };
	struct segment_header header;
	size_t work = 0;

	*reading = (struct app_reading){ .references = 1,
					 .time = time,

					 .node_count = NODES,
					 .node_of = xcalloc(NODES, sizeof(int)),
					 .cpu_limit = NODES };
	for (int node = 0; node < NODES; node++) {
		idset_add(&reading->nodes, node);
		reading->node_of[node] = node;
	}
	if (!segment_read_header(fd, &header) || segment_read(fd, &header, reading, &app, &work)) {
		app_clear(&app);
		return reading;
	}
	memcpy(app.name, header.program, sizeof(header.program));
	*APPEND(reading->apps, reading->app_count) = app;
	app_reading_consolidate(reading);
	return reading;
}

static void check_json(struct window *window)
{
	struct report *report = apps_report_new(window, nullptr, true, true);

	while (!report->is_complete)
		report_step(report);
	assert(is_json_line(report->reply->data, report->reply->size));
	report_unref(report);
}

static void check_prometheus(const struct window *window)
{
	AUTO(exposition_clear) struct exposition exposition = {};
	struct reply *reply = reply_new();
	struct app_cursor cursor = {};

	while (!prometheus_apps_step(&exposition, window, &cursor))
		;
	while (!exposition_move(&exposition, reply, false))
		;
	assert(reply->size == 0 || is_utf8(reply->data, reply->size));
	reply_unref(reply);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO_CLOSE int fd = file_of(data, size);
	struct app_reading *before = read_file(fd, 1), *now = read_file(fd, 2);
	struct window *window = window_new(nullptr);

	app_tables_add(window, before, now, 0.5);
	check_json(window);
	check_prometheus(window);
	window_unref(window);
	app_reading_unref(before);
	app_reading_unref(now);
	return 0;
}
