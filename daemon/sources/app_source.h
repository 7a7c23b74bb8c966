/* Reads the applications on the reader thread: only on request, and with pauses between scans. */
#pragma once

#include "collectors/apps/app_directory.h"
#include "common/work_queue.h"
#include "daemon/model/window.h"
#include "daemon/sources/sampler_pool.h"

/* Times are on the back end's clock. */
struct app_source {
	const struct sampler_pool *pool;
	struct work_queue *queue;
	uint64_t pause_until;
	uint64_t cleanup_due;
	/* UINT64_MAX unless a client waits. */
	uint64_t reading_due;
	/* The last reading's window, or nullptr. */
	struct window *window;
	uint64_t window_time;
	bool has_rates;

	/* While it is running, only the reader thread changes these. */
	struct app_scan {
		struct job job;
		bool is_running;
		struct app_directory *directory;
		uint64_t time;
		uint64_t keep_exited_ns;
		uint64_t rate_period_ns;
		/* To fill, or nullptr if the scan only removes expired files. */
		struct window *window;
		/* Calibrated once, so that totals never decrease. */
		double ns_per_tick;
		/* Rates start at `base`. `next_base` replaces it after rate_period_ns. */
		struct app_reading *base;
		struct app_reading *next_base;
	} scan;
};

void app_source_init(struct app_source *source, const struct sampler_pool *pool,
		     struct work_queue *queue, struct app_directory *directory);
void app_source_clear(struct app_source *source);
/* A window that was read at `requested` or later. If there is none, it schedules a scan. */
struct window *app_source_get_window(struct app_source *source, uint64_t requested,
				     bool needs_rates);
/* Starts a scan if one is due. */
void app_source_run(struct app_source *source, const struct settings *settings);
/* UINT64_MAX for never. Removing expired files needs no wake-up of its own. */
uint64_t app_source_get_wake_time(const struct app_source *source);
