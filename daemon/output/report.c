#include "daemon/output/report.h"

void *report_new(const struct report_type *type, struct window *window)
{
	struct report *report = xcalloc(1, type->size);

	*report = (struct report){ type, 1, REF(window), SIZE_MAX, .reply = reply_new() };
	return report;
}

void report_unref(struct report *report)
{
	if (!UNREF(report))
		return;
	report->type->clear(report);
	window_unref(report->window);
	reply_unref(report->reply);
	free(report);
}

void report_step(struct report *report)
{
	report->is_complete = report->type->step(report);
	report->is_started = true;
}
