#include "daemon/api/methods.h"
#include "daemon/output/prometheus.h"

static struct report *get_report(struct session *session)
{
	struct api *api = session->api;
	visibility_mask visibility = session_get_visibility(session);
	bool is_per_cpu = session->request.by == BY_CPU, is_json = session->access != ACCESS_HTTP;
	struct metrics_cache *cache = &api->metrics_cache[is_per_cpu][is_json];
	struct window *apps = nullptr;

	if (!api->state->previous ||
	    (visibility & VISIBLE(ENTITY_APPLICATION) &&
	     !(apps = monitor_get_apps(api->monitor, session->request_time, false))))
		return nullptr;
	struct window *window = monitor_get_window(api->monitor, api->state->previous,
						   api->state->current, is_per_cpu);
	struct report *report = cache->report;
	if (apps && apps->table_count) {
		report = prometheus_report_new(window, apps, visibility, is_json);
	} else if (!report || report->window != window || cache->visibility != visibility) {
		report_unref(report);
		report = prometheus_report_new(window, nullptr, visibility, is_json);
		*cache = (struct metrics_cache){ REF(report), visibility };
	} else {
		REF(report);
	}

	window_unref(window);
	return report;
}

int method_metrics(struct session *session, struct error *)
{
	monitor_advance(session->api->monitor);
	return session_wait_for_report(session, get_report);
}
