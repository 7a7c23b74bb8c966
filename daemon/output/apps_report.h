/* A window of applications as the JSON of an apps reply. */
#pragma once

#include "daemon/output/report.h"

/* `pattern` may be nullptr. */
struct report *apps_report_new(struct window *window, const char *pattern, bool is_by_node,
			       bool has_histograms);
