miniprofd(8)

# NAME

miniprofd - count performance events on every CPU, and serve them by NUMA node

# SYNOPSIS

*miniprofd* [_OPTION_]...

# DESCRIPTION

*miniprofd* runs one pinned thread on each online CPU, reads that CPU's counters
once per interval, and serves the sums as JSON on a Unix socket. It stays in the
foreground, and changes no setting of the machine. It is usually started with
*systemctl start miniprofd*, and asked with *miniprofctl*(1).

With no settings it counts page faults, context switches and migrations, and
then the metrics of the CPU model's preset, as far as they fit its counters at
once. If more events are named than fit, groups take turns, and each CPU's count
is scaled by the time that it ran. A value that was not measured is null, with a
reason.

CPUs that are isolated or nohz_full are left alone unless the settings name
them. A CPU outside the daemon's cpuset is read from another CPU.

# OPTIONS

Options override the settings file, which *miniprofd.conf*(5) describes, along
with the spelling of events and times.

*-c*, *--config* _FILE_
	Read this settings file. *--help* shows the default, which may be absent.

*--socket* _PATH_
	Listen here, instead of at _/run/miniprof/miniprofd.sock_. A dead socket
	is replaced; a live one, or any other file, is an error. A socket that
	systemd passes comes first.

*-e*, *--events* _EVENTS_
	Count these instead of the defaults, spelled as for *perf-stat*(1). May be
	repeated.

*--interval* _TIME_, *--slice* _TIME_, *--rotate* auto|always
	The length of a window, the length of a group's turn on the counters, and when
	groups take turns. Each sets the key of its name, as do the next three.

*--backend* perf|msr
	With *msr*, program the counter registers through _/dev/cpu/N/msr_. This
	taints the kernel, and nothing else may use the counters.

*--http* [_ADDRESS_:]_PORT_
	Serve _/metrics_ for Prometheus, and _/stat_, _/status_, _/plan_ and _/apps_
	as JSON, to anyone who can connect.

*--presets* _DIR_
	Look here first for the preset of this CPU model.

*--sysroot* _DIR_
	Read sysfs and procfs below _DIR_.

*--plan*
	Print as JSON which event would get which counter on which CPUs, and exit.
	With *--sysroot* it opens no counter, and so needs no privilege.

*-h*, *--help*; *-V*, *--version*
	Print the help or the version, and exit.

# SIGNALS

*SIGHUP*
	Read the settings again, keeping connections, the history and the totals of
	events that stay. A bad file leaves the old settings running. So does a new
	*socket*, *http* or *backend*, which needs a restart.

*SIGTERM*, *SIGINT*
	Release the counters and exit.

# EXIT STATUS

0 after a signal to stop, 1 for a failure, 2 for bad usage.

# EXAMPLES

A private daemon, and one scrape of it:

```
miniprofd --socket /tmp/my.sock -e '{cycles,instructions},page-faults' &
socat -t 5 - UNIX-CONNECT:/tmp/my.sock </dev/null
```

# SEE ALSO

*miniprofctl*(1), *miniprofd.conf*(5), *perf-stat*(1), *perf_event_open*(2)
