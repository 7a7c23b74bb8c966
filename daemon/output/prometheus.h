/* A live window, and the totals at its end, as the text that Prometheus scrapes. */
#pragma once

#include "daemon/output/report.h"

/* `apps` may be nullptr. With is_json, the text is wrapped in the socket's reply. */
struct report *prometheus_report_new(struct window *window, struct window *apps,
				     visibility_mask visibility, bool is_json);
