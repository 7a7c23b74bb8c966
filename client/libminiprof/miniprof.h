/*
 * libminiprof: an application's own counters and timed regions, read by `miniprofctl apps`.
 *
 *	MINIPROF_DEFINE_COUNTER(requests, "requests");
 *
 *	void serve(void)
 *	{
 *		MINIPROF_SCOPE("serve");
 *		MINIPROF_ADD(requests, 1);
 *		MINIPROF_MEASURE("parse", rc = parse(buf));
 *	}
 *
 * No set-up call is needed, and no daemon. The macros may be used in any thread, in signal
 * handlers and before main(). Nothing here changes errno. A forked child counts apart, from zero.
 * No macro ever waits, for the daemon or for another thread. A module that may be unloaded should
 * link the shared library, not the static one.
 *
 * Names are string literals, of which 63 bytes are kept. Counters of one name add up, and so do
 * regions that sample and count events alike: other ones become "NAME#2" to "NAME#9". A process
 * has room for 1024 entries: one for each counter and each thing that a region measures, and one
 * more if it samples or counts events.
 *
 * With MINIPROF_DISABLE defined, all of this compiles to nothing and needs no library. Measured
 * statements and added amounts are still evaluated once, and variables remain variables.
 *
 * Names that end in an underscore are private.
 */
#ifndef MINIPROF_H
#define MINIPROF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "miniprof-inline.h"

/*
 * Exact counters lose no count under threads, and are attributed to nodes. Define one in one source
 * file, outside any function, and declare it in a header if other files add to it.
 */
#define MINIPROF_DECLARE_COUNTER(counter) MINIPROF_DECLARE_COUNTER_(counter)
#define MINIPROF_DEFINE_COUNTER(counter, name) MINIPROF_DEFINE_COUNTER_(counter, name)
#define MINIPROF_ADD(counter, amount) MINIPROF_ADD_(counter, amount)

/*
 * Plain counters (uint64_t) and gauges (int64_t) are ordinary variables that start at 0: `hits++`,
 * `depth = 3`. They are for one writer at a time, belong to no node, take a page of memory each,
 * and are visible only in the program or shared object that defines them. They keep their values
 * in a forked child. A plain counter goes on from its last value if its module is loaded again.
 */
#define MINIPROF_DECLARE_PLAIN(variable) MINIPROF_DECLARE_VARIABLE_(uint64_t, variable)
#define MINIPROF_DEFINE_PLAIN(variable, name) MINIPROF_DEFINE_VARIABLE_(uint64_t, variable, name, 0)
#define MINIPROF_DECLARE_GAUGE(variable) MINIPROF_DECLARE_VARIABLE_(int64_t, variable)
#define MINIPROF_DEFINE_GAUGE(variable, name) MINIPROF_DEFINE_VARIABLE_(int64_t, variable, name, 1)

/*
 * Regions keep a count, a total and a log2 histogram of their time, on the node where they end.
 * They may nest and recurse. With the name left out or empty, it is the function's.
 */

/* A declaration that measures until its block ends. */
#define MINIPROF_SCOPE(name) MINIPROF_SCOPE_WITH(name, 0)
#define MINIPROF_SCOPE_WITH(name, options) MINIPROF_SCOPE_(name, options, __COUNTER__)

/* Measures a statement, in a block of its own. It may return, break or continue. */
#define MINIPROF_MEASURE(name, ...) MINIPROF_MEASURE_WITH(name, 0, __VA_ARGS__)
#define MINIPROF_MEASURE_WITH(name, options, ...) MINIPROF_MEASURE_(name, options, __VA_ARGS__)

/* Declares the local variable `span` and starts it. A span that is not stopped records nothing. */
#define MINIPROF_BEGIN(span, name) MINIPROF_BEGIN_WITH(span, name, 0)
#define MINIPROF_BEGIN_WITH(span, name, options) MINIPROF_BEGIN_(span, name, options)
/* Records one call, if the span is running, and starts the next. */
#define MINIPROF_LAP(span) MINIPROF_ON_SPAN_(miniprof_lap_, span)
/* Records one call, if the span is running. */
#define MINIPROF_STOP(span) MINIPROF_ON_SPAN_(miniprof_stop_, span)
/* Stops it and records nothing. A sampled region has counted the call already. */
#define MINIPROF_CANCEL(span) MINIPROF_ON_SPAN_(miniprof_cancel_, span)

/*
 * Options are constant for a region, and are joined with `|`:
 *
 *	MINIPROF_SCOPE_WITH("probe", MINIPROF_SAMPLED(64) | MINIPROF_SHARE_OF("serve"));
 */

/* Keeps only the count and the total: faster, and 16 bytes for each CPU instead of 1 KiB. */
#define MINIPROF_NO_HISTOGRAM MINIPROF_OPTION_(histogram, false)
/* Waits for earlier instructions at each clock reading: slower, but right for very short code. */
#define MINIPROF_FENCED MINIPROF_OPTION_(fenced, true)
/* Counts every call, and measures a random one in `n`. */
#define MINIPROF_SAMPLED(n) MINIPROF_OPTION_(one_in, n)
/* Also reports the total as a share of the total of the region called `name`. */
#define MINIPROF_SHARE_OF(name) MINIPROF_OPTION_(share_of, "" name)
/*
 * Measures up to 8 of the thread's perf events instead of time, as in "instructions,page-faults".
 * A process can use 16 different lists. Counted in user mode only:
 *
 *	cycles instructions cache-references cache-misses branches branch-misses bus-cycles
 *	stalled-cycles-frontend stalled-cycles-backend ref-cycles rHEX
 *	page-faults minor-faults major-faults
 *
 * Also task-clock and cpu-clock, and, with the right to count in the kernel, context-switches and
 * cpu-migrations. A call during which the group was not counting throughout, or for which it could
 * not be opened, is counted but gives no sample. A sample includes the few hundred instructions
 * that it takes to read the group.
 */
#define MINIPROF_EVENTS(list) MINIPROF_OPTION_(events, "" list)

enum miniprof_kind { MINIPROF_COUNTER = 1, MINIPROF_PLAIN, MINIPROF_GAUGE, MINIPROF_REGION };

/* A counter, or one thing that a region measures. The strings last as long as the process. */
struct miniprof_value {
	enum miniprof_kind kind;
	const char *name;
	/* A counter's value, or a region's calls. */
	uint64_t count;
	/* A gauge's value. */
	int64_t level;

	/* The rest is for regions. A figure that was not measured is NaN. */

	/* The perf event, or "" for time, which is in nanoseconds. */
	const char *event;
	/* The calls that were measured. If they are not all, `total` is `mean` times `count`. */
	uint64_t samples;
	double total;
	double mean;
	double p50;
	double p90;
	double p99;
	/* The other region or "", and this total divided by that one's. */
	const char *share_of;
	double share;
};

/* The second argument is what remains of each function under MINIPROF_DISABLE. */
/* clang-format off */

/* Switches all regions on or off. They start on. Counters always count. Safe in signal handlers. */
MINIPROF_FUNCTION_(void miniprof_enable_regions(bool enable), (void)enable)

/*
 * Writes the first `capacity` values, and returns how many there are. Counters exist from the
 * start, and regions from their first use. The first reading of a time takes 2 ms, to rate the
 * clock.
 */
MINIPROF_FUNCTION_(size_t miniprof_list(struct miniprof_value *values, size_t capacity),
		   (void)values; (void)capacity; return 0)

/* Looks one up. With `event` NULL, the first of that name. Returns false if there is none. */
MINIPROF_FUNCTION_(bool miniprof_find(const char *name, const char *event,
				      struct miniprof_value *value),
		   (void)name; (void)event; (void)value; return false)

/* Prints all values as a table. Returns 0 or a negative errno. Not for signal handlers. */
MINIPROF_FUNCTION_(int miniprof_print(FILE *stream), (void)stream; return 0)

/* Sets all counters and regions to zero. Gauges keep their levels. */
MINIPROF_FUNCTION_(void miniprof_reset(void), (void)0)

/* clang-format on */

#endif
