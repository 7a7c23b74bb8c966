miniprof(3)

# NAME

miniprof - an application's own counters and timed regions

# SYNOPSIS

```
#include <miniprof.h>

MINIPROF_DEFINE_COUNTER(requests, "requests");

void serve(void)
{
	MINIPROF_SCOPE("serve");
	MINIPROF_ADD(requests, 1);
	MINIPROF_MEASURE("parse", rc = parse(buf));
}
```

Build C or C++ with gcc or clang, and *pkg-config --cflags --libs miniprof*.

# DESCRIPTION

The values live in shared memory, from which *miniprofd*(8) reads them for
*miniprofctl apps*. No set-up call is needed, and no daemon. The library starts
no thread, and never exits, prints unasked or changes _errno_. The macros may be
used in any thread, in signal handlers and before *main*().

No macro ever waits, for the daemon or for another thread, not even at its first
use. Reading and resetting the values do take turns with the library's work in
other threads, as do fork, exit, and loading a module that has variables. That
work never waits for another process.

A _name_ is a string literal, of which 63 bytes are kept. Counters of one name
add up. So do regions, if they have the same *MINIPROF_SAMPLED* and
*MINIPROF_EVENTS*. Others become _name_#2 to _name_#9, in the order of their
first use.

# COUNTERS

Define each in one source file, outside any function. If other files use it,
declare it in a header with *MINIPROF_DECLARE_COUNTER*, *MINIPROF_DECLARE_PLAIN*
or *MINIPROF_DECLARE_GAUGE*, which take the first argument alone.

*MINIPROF_DEFINE_COUNTER*(_counter_, _name_)++
*MINIPROF_ADD*(_counter_, _amount_)
	Exact under threads, and attributed to NUMA nodes.

*MINIPROF_DEFINE_PLAIN*(_variable_, _name_)++
*MINIPROF_DEFINE_GAUGE*(_variable_, _name_)
	An ordinary variable that starts at 0: a *uint64_t* that grows, or an
	*int64_t* level. It is for one writer at a time, belongs to no node, takes a
	page of memory, and is visible only in the program or shared object that
	defines it.

# REGIONS

A region keeps a count, a total and a log2 histogram, on the node where it ends.
It measures time with the CPU's cycle clock, reported in nanoseconds. Regions may
nest and recurse; each call's time includes that of the calls inside it. With
_name_ left out or empty, it is the function's, without its class or namespace.

*MINIPROF_SCOPE*(_name_)
	A declaration that measures until its block ends.

*MINIPROF_MEASURE*(_name_, _statement_)
	Measures a statement, in a block of its own. It may return, break or continue.

*MINIPROF_BEGIN*(_span_, _name_)
	Declares the local variable _span_ and starts it. *MINIPROF_STOP*(_span_)
	records one call, *MINIPROF_LAP*(_span_) records one and starts the next, and
	*MINIPROF_CANCEL*(_span_) stops it and records none, though a sampled region
	has counted the call already. A span that is not stopped records nothing.

## Options

*MINIPROF_SCOPE_WITH*, *MINIPROF_MEASURE_WITH* and *MINIPROF_BEGIN_WITH* take
constant options after the name, joined with *|*.

*MINIPROF_NO_HISTOGRAM*
	Keep only the count and the total. This is faster and smaller.

*MINIPROF_FENCED*
	Wait for earlier instructions at each clock reading. It is slower, but without
	it very short code reads too low.

*MINIPROF_SAMPLED*(_n_)
	Count every call and measure a random one in _n_. The total is scaled up, so
	rare, slow calls make it uncertain.

*MINIPROF_SHARE_OF*(_name_)
	Also report the total as a share of that region's.

*MINIPROF_EVENTS*(_list_)
	Measure a group of the thread's perf events instead of time, as in
	"instructions,page-faults". The group is read from registers where the kernel
	allows it and all are hardware events, and otherwise with one *read*(2). A call
	for which the group could not be opened, or did not count throughout, is counted
	but gives no sample. At Debian's default, *kernel.perf_event_paranoid* = 3, an
	unprivileged process can open none. A sample includes the few hundred
	instructions that it takes to read the group. A thread's first call opens the
	group, which can take the kernel some milliseconds.

	Counted in user mode: *cycles*, *instructions*, *cache-references*,
	*cache-misses*, *branches*, *branch-misses*, *bus-cycles*, *ref-cycles*,
	*stalled-cycles-frontend*, *stalled-cycles-backend*, *r*_HEX_, *page-faults*,
	*minor-faults* and *major-faults*. There are also *task-clock* and *cpu-clock*
	and, with the right to count in the kernel, *context-switches* and
	*cpu-migrations*.

# FUNCTIONS

void *miniprof_enable_regions*(bool _enable_)
	Switches all regions on or off. They start on. Counters always count.

size_t *miniprof_list*(struct miniprof_value \*_values_, size_t _capacity_)
	Writes the first _capacity_ values and returns how many there are. Counters
	exist from the start, and regions from their first use. The header describes
	the fields; a figure that was not measured is NaN. The first reading of a time
	takes 2 ms, to rate the clock.

bool *miniprof_find*(const char \*_name_, const char \*_event_, struct miniprof_value \*_value_)
	Looks one up; with _event_ NULL, the first of that name. Returns false if there
	is none.

int *miniprof_print*(FILE \*_stream_)
	Prints all values as a table. Returns 0 or a negative errno. It is not for
	signal handlers.

void *miniprof_reset*(void)
	Sets counters and regions to zero. Gauges keep their levels.

# COMPILING IT OUT

With *MINIPROF_DISABLE* defined, everything compiles to nothing and needs no
library. Measured statements and added amounts are still evaluated once, and
variables remain variables.

# FORK, EXEC AND MODULES

A child of *fork*(2) counts apart and from zero, but its plain counters and
gauges keep their values. A child made without fork handlers, as by *\_Fork*(3),
adds to its parent's, and loses counts for which the parent has no memory yet.
After *execve*(2) the old program is shown as exited. The
values of a module stay after *dlclose*(3), and go on if it is loaded again. Such
a module should link the shared library, not the static one.

# LIMITS

A process has room for 1024 entries: one for each counter and each thing that a
region measures, and one more for a region that samples or counts events. What
does not fit is left out, and reported as such. A list has up to 8 events, and a
process up to 16 different lists. The header does not compile with *-masm=intel*.

# ENVIRONMENT

*MINIPROF_SOCKET*
	The daemon's socket, by default _/run/miniprof/miniprofd.sock_. The values go
	to a file in the directory of that name with _.apps_ added. A set-user-ID program
	ignores it.

# SEE ALSO

*miniprofctl*(1), *miniprofd*(8), and _applications.md_ and _example.c_ in
miniprof's documentation directory
