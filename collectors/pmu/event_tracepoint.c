#include "collectors/pmu/event_tracepoint.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#define TRACEFS_EVENTS "sys/kernel/tracing/events"
#define DEBUGFS_EVENTS "sys/kernel/debug/tracing/events"

/* Also on failure, sets `directory` to the path that the result refers to. */
static int find_directory(const struct sysroot *root, const char **directory)
{
	int tracefs = sysroot_check(root, TRACEFS_EVENTS);
	int debugfs = tracefs < 0 ? sysroot_check(root, DEBUGFS_EVENTS) : -ENOENT;
	bool use_debugfs = debugfs == 0 || (tracefs == -ENOENT && debugfs != -ENOENT);

	*directory = use_debugfs ? DEBUGFS_EVENTS : TRACEFS_EVENTS;
	return use_debugfs ? debugfs : tracefs;
}

static int report_unreadable(const char *directory, int cause, struct error *error)
{
	if (cause == -ENOENT)
		return FAIL(error, -EOPNOTSUPP,
			    "tracefs is not mounted; as root, run: "
			    "mount -t tracefs nodev /sys/kernel/tracing");
	return FAIL(error, -EOPNOTSUPP,
		    "cannot read tracefs at /%s: %s; run miniprofd as root, or with "
		    "CAP_DAC_READ_SEARCH and tracefs mounted",
		    directory, strerror(-cause));
}

int tracepoint_encode(const struct event_encoder *encoder, const char *subsystem, const char *name)
{
	AUTO_FREE char *full_name = xasprintf("%s:%s", subsystem, name);
	struct suggestion suggestion = { .word = full_name };
	const char *directory;
	int64_t id;
	int r = event_check_name(name, encoder->error);

	if (r < 0)
		return r;
	r = find_directory(encoder->root, &directory);
	if (r < 0)
		return report_unreadable(directory, r, encoder->error);
	r = sysroot_read_number(encoder->root, &id, "%s/%s/%s/id", directory, subsystem, name);
	if (r == -ENOENT || r == -ENOTDIR || r == -ENAMETOOLONG) {
		tracepoint_visit_names(encoder->root, event_offer_name, &suggestion);
		return event_report_unknown("tracepoint", &suggestion, encoder->error);
	}
	if (r < 0)
		return report_unreadable(directory, r, encoder->error);
	*APPEND(encoder->encoding->codes, encoder->encoding->code_count) =
		(struct event_code){ .type = PERF_TYPE_TRACEPOINT, .config = { (uint64_t)id } };
	return 0;
}

void tracepoint_visit_names(const struct sysroot *root, event_visitor *visit, void *context)
{
	AUTO(name_list_clear) struct name_list subsystems = {};
	const char *directory;

	if (find_directory(root, &directory) < 0)
		return;
	sysroot_list(root, &subsystems, "%s", directory);
	ARRAY_FOREACH(subsystem, subsystems.names, subsystems.count) {
		AUTO(name_list_clear) struct name_list names = {};

		sysroot_list(root, &names, "%s/%s", directory, *subsystem);
		ARRAY_FOREACH(name, names.names, names.count) {
			AUTO_FREE char *full_name = xasprintf("%s:%s", *subsystem, *name);

			/* Skip control files, which have no id. */
			if (sysroot_check(root, "%s/%s/%s/id", directory, *subsystem, *name) == 0)
				visit(full_name, "tracepoint", context);
		}
	}
}
