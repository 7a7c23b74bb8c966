miniprofd.conf(5)

# NAME

miniprofd.conf - settings of the miniprof daemon

# DESCRIPTION

*miniprofd*(8) reads _/etc/miniprof/miniprofd.conf_, or the file that *--config*
names. A build from source has _/usr/local/etc_ and _/usr/local/share_ in place of
_/etc_ and _/usr/share_, unless it is configured otherwise. The installed file may
be absent. Options override the file, and *miniprofctl reload* applies it again.

A fault stops the daemon from starting, or a reload from being applied, with the
file, the line and the cause; unknown sections and keys are faults. The page
_security.md_, in miniprof's documentation, has the limits on size.

# SYNTAX

The file is UTF-8 text, with any line ends. It holds
*[section]* headings and *key = value* lines, which may be indented. Letter case
does not matter in sections, keys and keywords, and *-* may stand for *\_* in a
key. A value may be in quotes. Only *count*, *also* and the keys of *[watch]* may
be given twice; their values add up.

A comment starts with *#* or *;* at the start of a line or after a space, outside
quotes. An indented line that is not *key = value* continues the list or the
formula above it.

A _duration_ is like *250ms*, *1.5s* or *1min 30s*; a bare number is seconds.
_cpus_ is a list like *0-3,8*. A _flag_ is *yes*, *true*, *on* or *1*, or else
*no*, *false*, *off* or *0*. Those four also turn *history* and *http* off.

# THE DAEMON SECTION

*socket* = _path_
	Where clients connect, at most 107 bytes. The default is
	_/run/miniprof/miniprofd.sock_.

*interval* = _duration_
	How often the counters are read, from 1ms to 1h. The default is 1s.

*slice* = _duration_
	How long a group counts before the next has its turn, from 1ms to 1h. The
	default is 10ms. Slices shrink so that each group has a turn in each
	interval.

*rotate* = *auto* | *always*
	With *auto*, the default, groups take turns only when they do not all fit
	in the counters. With *always*, brace groups take turns even when they
	would fit, which shows what multiplexing costs in accuracy.

*backend* = *perf* | *msr*
	With *perf*, the default, the kernel programs the counters. With *msr*, the
	daemon writes the x86 registers itself, which taints the kernel.

*free_counters* = _number_
	How many general counters of each CPU to leave to other tools, from 0, the
	default, to 31.

*presets* = _path_
	A directory to search for this CPU's preset first; it must exist. Then come
	_/etc/miniprof/presets_ and _/usr/share/miniprof/presets_. A preset holds the
	default set's hardware events and metrics.

*scaling* = *time* | *activity*
	How a count is scaled up for the turns that its group sat out. *time*, the
	default, assumes the same rate throughout. *activity* assumes the same count
	for each busy cycle, which suits bursty work. It adds the event *busy_clock*:
	APERF where the kernel offers it, or else cycles, which takes one counter.
	Uncore events, targets, groups with a software event in them, and windows
	between *begin* and *end* are always scaled by time.

*keep_exited* = _duration_
	How long the values of an application stay visible after it has exited,
	from 1ms to 1h. The default is 1min.

*idle_timeout* = _duration_
	A client of the socket is closed once it has asked nothing for this long,
	from 1ms to 1h, unless it waits for an answer or holds counters. The default
	is 10min.

*stall_timeout* = _duration_
	A client of the socket is closed once it has taken no byte of a reply for
	this long, from 1ms to 1h. The default is 30s.

*history* = _duration_ | *off*
	How far back the history goes. The default is 1h.

*history_memory* = _size_
	The most memory that the history may take, in K, M or G (1024), or kB, MB or
	GB (1000), up to 64G. The default is 32MB. *miniprofctl status* shows the span
	that is really kept.

*isolated_cpus* = _cpus_
	Isolated and nohz_full CPUs to count all the same. Each is then woken at
	least once an interval. By default they are left alone.

*http* = *off* | [_address_:]_port_
	Serve Prometheus's _/metrics_, and the socket's JSON, read-only over HTTP.
	The default is *off*. A bare port is on 127.0.0.1. An address is numeric, as
	in *0.0.0.0:9464* or *[::1]:9464*, or *localhost*. Anyone who can connect
	can read. A change needs a restart.

*http_include* = *apps*, *targets*
	What HTTP shows besides the machine: the applications that use
	*miniprof*(3), the watched cgroups, or both. By default it shows neither.

# THE EVENTS SECTION

*count* = _events_
	The events to count instead of the default set, separated by commas or
	spaces. Repeats of the key add up, and *-e* replaces them all. An empty
	value leaves only the events that have sections.

*also* = _events_
	Like *count*, but it adds to the default set. *-e* replaces it too.

*count*, *also* and *-e* may name a metric or an event of the preset, such as
*branch_mpki*. It is then counted even if groups must take turns.

Events are spelled as for *perf*(1): *page-faults*, *cycles:u*, *r01d3*,
*sched:sched_switch*, *cpu/event=0xd3,umask=2,name=remote/*. Each is reported
under its *name=* term, or else as typed. Two events cannot share a name.

If libpfm4 is installed and knows the CPU, the vendor's names work too, as in
*MEM_LOAD_RETIRED:L3_MISS:u* or *mem_load_retired.l3_miss*.

Braces keep events in one group, and a modifier after them goes to each member:
*{cycles,instructions}:u*. A repeated event is counted once, unless the repeat is
in another group; that one is reported as *cycles#2*.

# EVENT SECTIONS

*[event* _name_*]* defines an event, which is counted in addition to the others.
*count* and *-e* may use its name, for instance to put it in a group. With a
modifier, the name is a further event. A name cannot hold a space, a quote, a
comma, a brace, a slash or a colon.

*spec* = _event_
	The one event to count. Required.

*cpus* = _cpus_
	Count only on these CPUs. An isolated CPU that is named here counts this
	event, even if *isolated_cpus* leaves it out.

*exclude_user* = _flag_, *exclude_kernel* = _flag_
	Leave out what happens in user space, or in the kernel, but not both. The
	default is *no*.

*per_node* = _flag_
	The node's CPUs share this counter, so it is read on one of them. The
	default is *no*.

# THE METRICS SECTION

_name_ = _formula_
	Reports the formula's value in each row. The name keeps its letter case and
	follows the rule for events' names. No event or other metric may have it.

A formula is made of events, by the names that they are reported under; numbers
such as *0.5* and *1e9*; *seconds*, the window's measured length; parentheses;
a leading minus; and the operators + - \* /, with the usual precedence.
Operators need a space on each side, since events' names hold *-* and */*.

Using an event in a formula does not count it. An input that is not counted
gives null, as does division by zero. A misspelled input is a fault.

# THE WATCH SECTION

*cgroups* = _names_
	Paths in the cgroup tree, or systemd units such as *db.service* or just *db*,
	to count all the time. Commas or spaces separate them, and there are no
	wildcards. One that appears or restarts is found within about a second, and
	its totals carry on; until then, *miniprofctl status* lists it as absent.
	Each makes switches between cgroups slower.

*events* = _events_
	The events and metrics to count for each. *task-clock* is always counted.
	The default adds *page-faults*, *context-switches* and *cpu-migrations*.

# EXAMPLE

```
[daemon]
interval = 500ms

[events]
count = page-faults, context-switches,
        {cycles, instructions, remote_loads}

[event remote_loads]
spec = cpu/event=0xd3,umask=0x02/
exclude_kernel = yes

[metrics]
fault_rate = page-faults / seconds
remote_pki = 1000 * remote_loads / instructions
```

# SEE ALSO

*miniprofd*(8), *miniprofctl*(1), *perf-list*(1)
