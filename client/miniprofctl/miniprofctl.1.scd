miniprofctl(1)

# NAME

miniprofctl - show what the miniprof daemon counts

# SYNOPSIS

*miniprofctl stat* [*--per-node*|*--per-socket*|*--per-core*|*--per-cpu*|*--system*]
\[*-e* _events_] [*-I* _duration_ [*--count* _n_]] [*--json*|*--csv*]
\[*--last* _duration_|*--since* _time_ [*--until* _time_]]
\[*-p* _pids_|*-t* _tid_|*--comm* _name_|*--cgroup* _path_] [*--* _command_...]

*miniprofctl procs* [*--node* _n_] [*-n* _rows_] [*--sample* _duration_] [*--json*]
\[*--sysroot* _dir_]

*miniprofctl reload* [*--json*]

*miniprofctl top* [*-I* _duration_]

*miniprofctl status* [*--json*]

*miniprofctl apps* [*--per-node*] [*--histogram*] [*--json*] [_pattern_]

*miniprofctl list* [_pattern_] [*--json*]

*miniprofctl plan* [*--json*]

*miniprofctl metrics* [*--per-cpu*]

*miniprofctl lend* *--* _command_...

*miniprofctl doctor* [*--save* _dir_] [*--sysroot* _dir_]

# DESCRIPTION

*miniprofctl* gets every count from *miniprofd*(8). It needs access to the
daemon's socket, which root and the group *miniprof* have.

Tables are for people, and their layout may change. Scripts should use *--json*
or *--csv*, which do not depend on the locale.

# COMMANDS

*stat*
	The counts of the last complete interval, with CPU utilisation. Metrics come
	first, and what can be counted only for a whole socket has its own table.
	Rows by node and for the system also show memory.

	With *--* _command_, the window is exactly that command's run, however short.
	The counts are still those of the machine, or of a target. *busy* needs a run of
	100 ms. Signals are passed on as for *lend*. If the daemon cannot begin to count,
	_command_ is not run.

*procs*
	The busiest processes over a short sample, with the nodes that they run on and
	the nodes that hold their memory. It needs no daemon, and reads _/proc_ with the
	caller's rights: another user's memory is *unknown* except to root. See
	*PROCESSES*.

*reload*
	Have the daemon apply its settings again. If they are bad, the old ones stay in
	force and the command fails with the cause. Only root and the daemon's user may.

*top*
	Each node live, with bars and graphs. See *THE SCREEN OF TOP*.

*status*
	What the daemon counts, on which CPUs and how often, and what it left out.
	It names the CPU's preset, gives each metric's formula and meaning, and says
	if the counters are lent. It also shows how far back the history reaches, the
	cgroups that the settings watch, and the events and targets that clients have added.

*apps* [_pattern_]
	The counters and regions of applications that use *miniprof*(3), with a table
	for time and one for each perf event that regions measure. Rates cover the
	time between the daemon's last two readings, and are *n/a* at an application's
	first reading and across a reset. All else is since its start or last reset.
	*level* is a gauge's value. Percentiles are estimates from buckets that double
	in width. A _pattern_, as for *list*, keeps a whole application whose name or
	pid matches, and otherwise the counters and regions that do.

*list* [_pattern_]
	The metrics, with their meanings, and the events that this machine can count.
	The kind *preset* marks the events of the CPU's preset, and *vendor* the names
	from libpfm4. A _pattern_ keeps the names that contain it or match it as a
	glob, in any letter case.

*plan*
	For each PMU and set of CPUs, which event holds which counter. A bar stands
	for one rotation, and is filled with *#* during the event's turn. Events of
	one group always count together. A target's events have a table of their own.

*metrics* [*--per-cpu*]
	Print the counts in Prometheus's text format, as the daemon's _/metrics_
	does, with applications and watched cgroups. With *--per-cpu*, there is a
	series for each CPU instead of each node.

*lend* *--* _command_...
	Have the daemon free all hardware counters, and then run _command_, such as
	*perf*. Meanwhile hardware events read *lent*, and software events go on.
	The daemon takes the counters back when _command_ ends or *miniprofctl* is
	killed. Only root and the daemon's user may borrow; if the lease is refused,
	_command_ is not run. SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2
	and SIGALRM are passed on.

*doctor*
	Check socket access, the paranoid level, capabilities, the PMUs, the NMI
	watchdog, the descriptor limit and the daemon's unavailable events. Without a
	daemon it checks what one would need. It changes nothing, and prints the fix
	for each finding. A *FAULT* stops counting or reading, and makes the exit
	status 1. A *note*, such as no daemon or no PMU, does not.

# OPTIONS

*--socket* _path_
	The daemon's socket, before or after the command. The default is
	*$MINIPROF_SOCKET*, or else _/run/miniprof/miniprofd.sock_.

*--json*
	Print the daemon's reply unchanged, one line for each. *stat* adds
	*target_memory* for a target, and leaves out the message that ends a series.

*-h*, *--help*; *-V*, *--version*
	Show the help or the version. *miniprofctl help* [_command_] shows the help too.

## Options of stat

*--per-node*, *--per-socket*, *--per-core*, *--per-cpu*, *--system*
	What a row stands for. The default is a NUMA node.

*-e*, *--events* _events_
	Show only these events and metrics, in this order. May be repeated. One that is
	not being counted is added while *miniprofctl* runs, which needs root or the
	daemon's user.

*-I*, *--interval* _duration_
	Print every _duration_, such as *500ms* or *1min*. A bare number is seconds,
	not milliseconds as for perf. It is rounded to a whole number of the daemon's
	intervals, with a warning if it is shorter than one. The windows follow each
	other without a hole.

*--count* _n_
	With *-I*, stop after _n_ windows.

*--last* _duration_, *--since* _time_, *--until* _time_
	Sum a window of the history, which is kept by node and socket. A warning says if
	it does not reach back that far. With *-I*, replay the window as one table, with
	a line for each step and row, under the time at which the step ended. It has the
	metrics, and the events if there are no metrics or *-e* names some. No step is
	finer than the history, which has one for each interval or second. A line
	between steps marks a gap, or a step that is shorter or longer than usual.

	Without *-I*, the table *Memory* has the levels at the end of the window. If any
	level changed, *Memory, minimum in the window* and *Memory, maximum in the window*
	follow it. Each value is its own extreme, so those of one row may be from
	different times.

	A _time_ is local unless it has a zone: *14:00*, *14:00:30*, *"14:00 UTC"*,
	*2027-01-02*, *"2027-01-02 14:00"*, *"yesterday 14:00"*, *2027-01-02T14:00:00+01:00*,
	or *@1798898400* in Unix time. *now*, *-5min* and *"5min ago"* count from the present.
	Without a date, *--since* is the last such time, which may be yesterday's, and
	*--until* is the first such time after *--since*. The same goes for the hour that
	repeats when summer time ends.

*-p*, *--pid* _pid_[,_pid_], *-t*, *--tid* _tid_, *--comm* _name_, *--cgroup* _path_
	Count only this target, in the rows of the CPUs where it ran. A process includes
	its present and future threads, but not its children. Pids may also be separated
	by spaces, as in *-p "$(pidof postgres)"*. *--comm* takes the
	processes that have the name at the start; the kernel keeps 15 bytes of it.
	_path_ is a path in the cgroup tree or a systemd unit. A target needs root or the
	daemon's user, except a cgroup that the settings watch, which also has a history.
	*-I* ends when the processes have exited.

	The target's memory is shown beside the counts, but not for the history. For
	processes it comes from _numa_maps_, with *-I* only in the first window, and a
	page counts once for each process that maps it. A thread shows its process's.
	For a cgroup it is the anonymous, file and hugetlb memory in _memory.numa_stat_.

*--csv*
	Print CSV, as described below.

## Options of procs

*--node* _n_
	Only the processes that run on this node, by their CPU time there. It does not
	look for processes that merely have memory there.

*-n*, *--limit* _rows_
	Show at most this many. The default is 10. Memory is read only for these, since
	the kernel walks a process's page tables to report it.

*--sample* _duration_
	From 100ms to 1h; the default is 1s. The kernel gives CPU time in steps of 10 ms.

*--sysroot* _dir_
	Read _sys_ and _proc_ below _dir_.

## Options of top

*-I*, *--interval* _duration_
	The time between updates, which is also one column of a graph: from *100ms* to
	*1h*, rounded to a whole number of the daemon's intervals. The default is
	*1s*. With *-I 1min*, the graphs show about the last hour.

## Options of apps

*--per-node*
	Add a row for each NUMA node. A region belongs to the node where it ended.
	Plain counters and gauges belong to none.

*--histogram*
	Draw the histogram of each region that keeps one. *...* stands for empty
	buckets. Outside a UTF-8 locale the bars are ASCII.

## Options of doctor

*--save* _dir_
	Instead of checking, copy what *miniprofd --sysroot* reads into _dir_, which
	must be new or empty: the topology, PMU descriptions, CPU model, memory and CPU
	time statistics, and a few kernel settings. Host names, serial numbers, processes and
	tracepoints are left out. Attach it to a bug report; then
	*miniprofd --plan --sysroot* _dir_ plans for your machine anywhere.

*--sysroot* _dir_
	Read _sys_ and _proc_ below _dir_.

# READING THE TABLE

The first line gives the window's length and its end in local time. Events are
counts in that window, not rates. k, M, G and T are powers of 1000; KiB, MiB and
GiB are powers of 1024. Columns that do not fit the terminal, or 80 columns in a
pipe, continue in a further block.

*4.10G (50%)*
	Only this share was really counted. The value is scaled up for the time that
	rotation kept the event off a counter.

*4.10G\**
	The value lacks some CPUs or some time, and is not scaled up for them. A note
	gives the reason.

*1!*
	Some of this row's CPUs did not take part in the whole window.

*lent*, *not scheduled*, *late*, *unsupported*, *offline*, *isolated*, *no cpus*, *gone*
	The event was not measured, for this reason.

*n/a*, *-*
	The series has no value in this window, or the row has no such series. *busy*
	and the page rates need two readings, so a daemon's first second has none.

*0,2,...,126 (64)*
	A long CPU list: its first two, its last, and how many. *plan* shows each
	node's CPUs in full.

A metric whose name ends in *\_share*, *\_utilization*, *\_bytes*,
*bytes_per_second* or *\_ns* is shown in that unit.

# PROCESSES

The columns of *procs*, with their fields in *--json*'s *processes*:

*CPU* (*cpus*)
	CPU time in the sample. 100%, or 1, is one CPU. A process that is idle, or
	that ends before the sample does, is not listed.

*runs on* (*runs_on*: a list of *node* and *share*)
	Each thread's time in the sample, charged to the node where it ran last. For
	threads that move between nodes, *stat -p* gives the exact split. *+2* stands
	for two more nodes.

*memory*, *memory on* (*memory*: *total_bytes*, and *nodes*, a list of *node* and *bytes*)
	Resident pages, including huge and shared ones. If they are unknown, both
	fields are null and *reason* is *not_permitted*, *gone*, *unsupported* or
	*failed*. The *target_memory* of *stat* has the same form.

*mismatch*
	The share of the memory that would have to move to be distributed over the nodes as
	the CPU time is. *<* marks more than half, in a process with 5% CPU or more.
	It compares placement, and does not measure accesses.

# THE SCREEN OF TOP

The upper pane compares the nodes, and below them the sockets, for what can be
counted only for a whole socket. Its graphs show the chosen series. The lower
pane has every series of the selected line, and a tall graph if there is room.
Events are rates. *memory used* is all that is not free, including the page cache.

Bars and graphs start at zero. A share ends at 100%, and any other series at its
largest value over the graph's width, among all nodes, all sockets or all CPUs.
Zero is the lowest mark, and a gap was not measured. The graphs of nodes and
sockets start with the daemon's history, and those of CPUs when a node is opened.
The marks are those of the table, except that *~* stands for an estimate.

*Up*, *Down*, *k*, *j*, *PgUp*, *PgDn*, *Home*, *End*, *g*, *G*
	Select a node, CPU or socket.

*Left*, *Right*, *h*, *l*, *Tab*
	Choose the series. The columns scroll with it.

*Enter*, *Space*, *a*
	Show or hide the CPUs of the selected node, or with *a* of all nodes.

*?*, *Ctrl-L*, *q*
	Show the help, draw the screen anew, or quit.

*top* needs a terminal, and a daemon at the start. If the daemon later goes, or is
three seconds late, the first line says so, every value reads *no data*, and *top*
reconnects by itself. It uses no colour if *$NO_COLOR* is set and not empty, and
only ASCII outside a UTF-8 locale.

# CSV

The format is RFC 4180, with one header and then one record per value. New
columns are added only at the end. A field is empty if it does not apply or was
not measured. Text that starts with *=*, *+*, *-*, *@*, a tab or a carriage
return gets a leading apostrophe, so that a spreadsheet does not run it.

*time_ms*, *interval_ns*
	The window's end in Unix time, and its length.

*by*, *socket*, *node*, *core*, *cpu*, *cpus*, *missing_cpus*
	The row. What can be counted only for a whole socket has *by* set to *socket*.

*kind*, *name*
	The kind is *event*, *metric*, *memory*, *cpu*, *target_memory*, *window* (for
	*suspended_ns*) or *unavailable*. With *--last* or *--since*, each *memory*
	level also has a *memory_min* and a *memory_max* record of the same name: its
	minimum and maximum in the window, even if it did not change.

*value*, *unit*, *total*, *raw*, *coverage*, *time_enabled*, *time_running*, *reason*, *gaps*
	As in the JSON reply. Spaces separate the reasons in *gaps*.

# EXIT STATUS

0 for success, 1 for a failure and 2 for bad usage. It is a failure if the daemon
goes away, or is silent for about six seconds after a reply was due.

Once a _command_ is started, the status is that command's: 128 + _n_ if signal _n_
ended it, 127 if it was not found and 126 if it could not be run.

# EXAMPLES

Page faults on each CPU, every second for a minute:

```
miniprofctl stat --per-cpu -e page-faults -I 1s --count 60 --csv
```

What each node did around 14:05, minute by minute:

```
miniprofctl stat --since 14:00 --until 14:10 -I 1min
```

Give perf every counter for ten seconds:

```
sudo miniprofctl lend -- perf stat -a -d sleep 10
```

# SEE ALSO

*miniprofd*(8), *miniprofd.conf*(5), *miniprof*(3), *perf-stat*(1)
