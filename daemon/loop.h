/* The main thread's event loop. */
#pragma once

#include "daemon/monitor/monitor.h"

/* Returns after SIGTERM or SIGINT. `http_fd` may be -1. */
[[nodiscard]] int loop_run(struct monitor *monitor, int listening_fd, int http_fd,
			   struct error *error);
