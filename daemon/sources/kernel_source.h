/* Fills a window with the CPU times and the kernel statistics between two snapshots. */
#pragma once

#include "daemon/model/window.h"
#include "daemon/sources/snapshot.h"

/* Without `before`, the tables have levels and totals but no deltas. */
void kernel_source_add_tables(struct window *window, const struct kernel_snapshot *before,
			      const struct kernel_snapshot *after);
