/* The daemon's settings: defaults, then the file, then the command line. */
#pragma once

#include "common/sysroot.h"
#include "config/event_list.h"
#include "config/http_address.h"
#include "config/metric_list.h"

/* keys.c lists the words for each, in the same order. */
enum rotate_mode : unsigned { ROTATE_AUTO, ROTATE_ALWAYS };
enum scaling : unsigned { SCALING_TIME, SCALING_ACTIVITY };
enum backend_kind : unsigned { BACKEND_PERF, BACKEND_MSR };

/* What HTTP shows only if it is told to. */
struct http_include {
	bool apps;
	bool targets;
};

struct settings {
	char *socket_path;
	uint64_t interval_ns;
	uint64_t slice_ns;
	enum rotate_mode rotate;
	enum scaling scaling;
	enum backend_kind backend;
	/* General counters of each CPU to leave to other tools. */
	unsigned free_counters;
	/* A directory to search for presets first, or nullptr. */
	char *presets;
	/* How long the values of an application stay after it has exited. */
	uint64_t keep_exited_ns;
	/* When a client of the socket is closed: if it asks nothing, and if it reads nothing. */
	uint64_t idle_timeout_ns;
	uint64_t stall_timeout_ns;
	/* The history is kept within both. A span of 0 turns it off. */
	uint64_t history_ns;
	size_t history_bytes;
	/* Isolated CPUs to count all the same. */
	struct idset isolated_cpus;
	struct http_address http;
	struct http_include http_include;

	/* True unless `count` or -e replaced the default set. */
	bool default_events;
	/* From `count`, `also` or -e, and the [event] sections. May name a preset's metric. */
	struct event_list events;
	struct metric_list metrics;

	/* Paths or systemd units, and what to count for each. */
	struct name_list watch_cgroups;
	struct event_list watch_events;
};

/* A command-line option, as the key of the file that it overrides: --slice is "slice". */
struct settings_override {
	const char *key;
	const char *value;
};

struct settings_source {
	/* nullptr: the installed file, which may be absent. */
	const char *path;
	/* The "count" ones add up, and together replace the file's. */
	const struct settings_override *overrides;
	size_t override_count;
};

/* Returns -EDOM for a fault in an override, which is bad usage, and another errno for the file. */
[[nodiscard]] int settings_load(struct settings *settings, const struct settings_source *source,
				struct error *error);
void settings_clear(struct settings *settings);
