/* miniprofctl doctor: diagnoses the machine and the daemon, or saves a sysroot. */
#include <errno.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <linux/perf_event.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "client/miniprofctl/commands/doctor_save.h"
#include "client/miniprofctl/connection.h"
#include "client/miniprofctl/format/number.h"
#include "client/miniprofctl/format/output.h"
#include "client/miniprofctl/reply.h"
#include "collectors/system/cpuinfo.h"
#include "collectors/system/topology.h"
#include "common/text.h"

#define PMU_DIRECTORY "sys/bus/event_source/devices"
/* Estimates of the descriptors that a server's preset opens per CPU, and of all others. */
constexpr int DESCRIPTORS_PER_CPU = 20;
constexpr int OTHER_DESCRIPTORS = 256;
constexpr int MIN_FREE_DESCRIPTORS = 8;

enum severity : unsigned char { OK, NOTE, FAULT };

struct check_context {
	const struct sysroot *root;
	/* The daemon's status reply, or nullptr if the request failed. */
	json_t *status;
	/* "proc/PID" of the daemon, or "proc/self" without one. nullptr if it is not visible. */
	char *process;
	struct cpu_model cpu;
	bool has_core_pmu;
};

enum { OPTION_SAVE = OPTION_OWN, OPTION_SYSROOT };

static const char *output_directory, *root_directory = "/";
static int fault_count;

static void clear_context(struct check_context *context)
{
	json_decref(context->status);
	free(context->process);
	cpu_model_clear(&context->cpu);
}

PRINTF_LIKE(3, 4) static void report_finding(enum severity severity, const char *topic,
					     const char *format, ...)
{
	static const char *const labels[] = { [OK] = "ok", [NOTE] = "note", [FAULT] = "FAULT" };
	AUTO_FREE char *prefix = xasprintf("%-5s  %-12s  ", labels[severity], topic);
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = xvasprintf(format, arguments);
	va_end(arguments);
	output_print_wrapped(prefix, "%s", text);
	fault_count += severity == FAULT;
}

/* `command` is never wrapped, so that it can be pasted. */
static void suggest_command(const char *command)
{
	printf("%21s$ %s\n", "", command);
}

/* Returns the rest of the first line that starts with `key`, or nullptr. The caller frees it. */
static char *read_field(const struct sysroot *root, const char *directory, const char *file,
			const char *key)
{
	AUTO_FREE char *text = nullptr;

	if (!directory || sysroot_read(root, &text, "%s/%s", directory, file) < 0)
		return nullptr;
	for (char *line, *rest = text; (line = strsep(&rest, "\n"));)
		if (strncmp(line, key, strlen(key)) == 0)
			return xstrdup(text_trim(line + strlen(key)));
	return nullptr;
}

/* Checks the name, because in another PID namespace the daemon's pid is a different process. */
static char *find_daemon_process(const struct check_context *context)
{
	AUTO_FREE char *directory =
		xasprintf("proc/%lld", reply_get_integer(context->status, "pid"));
	AUTO_FREE char *name = read_field(context->root, directory, "status", "Name:");

	return name && strstr(name, "miniprofd") ? TAKE(directory) : nullptr;
}

static void check_socket(struct check_context *context, const char *path)
{
	AUTO_CONNECTION(connection);
	struct error error;
	int r = connection_call_method(&connection, path, "status", &context->status, &error);

	if (r < 0) {
		report_finding(r == -ENOENT || r == -ECONNREFUSED ? NOTE : FAULT, "Socket", "%s",
			       error.message);
		context->process = xstrdup("proc/self");
		return;
	}
	report_finding(OK, "Socket", "miniprofd %s answers at %s",
		       reply_get_text(context->status, "daemon"), path);
	context->process = find_daemon_process(context);
}

/* Capabilities that are held inside a user namespace do not count for perf events. */
static bool is_in_user_namespace(const struct check_context *context)
{
	AUTO_FREE char *map = read_field(context->root, context->process, "uid_map", "");

	return map && fnmatch("0 * 4294967295", map, 0) != 0;
}

static void check_capabilities(struct check_context *context, int64_t paranoid)
{
	static const char topic[] = "Capabilities";
	AUTO_FREE char *mask = read_field(context->root, context->process, "status", "CapEff:");
	uint64_t effective =
		mask && !is_in_user_namespace(context) ? strtoull(mask, nullptr, 16) : 0;
	const char *owner = context->status ? "miniprofd" : "a miniprofd that you start";
	const char *needed = paranoid > 2 ? "CAP_SYS_ADMIN" : "CAP_PERFMON";

	if (paranoid <= 0) {
		report_finding(OK, topic, "none is needed");
	} else if (effective >> CAP_SYS_ADMIN & 1) {
		report_finding(OK, topic, "%s has CAP_SYS_ADMIN", owner);
	} else if (effective >> CAP_PERFMON & 1 && paranoid <= 2) {
		report_finding(OK, topic, "%s has CAP_PERFMON", owner);
	} else if (effective >> CAP_PERFMON & 1) {
		report_finding(
			NOTE, topic,
			"%s has CAP_PERFMON, which Debian's kernels accept only up to level 2",
			owner);
		suggest_command("sudo sysctl kernel.perf_event_paranoid=2");
	} else if (!context->status) {
		report_finding(NOTE, topic, "miniprofd needs %s; run it as root, or as the service",
			       needed);
		suggest_command("sudo systemctl start miniprofd");
	} else if (!mask) {
		report_finding(NOTE, topic, "miniprofd needs %s; its process is hidden from here",
			       needed);
	} else {
		report_finding(FAULT, topic,
			       "miniprofd lacks %s, so it cannot open its counters again; "
			       "run it as root, or as the service",
			       needed);
		suggest_command("sudo systemctl restart miniprofd");
	}
}

static void check_permission(struct check_context *context)
{
	static const char topic[] = "Perf events", path[] = "proc/sys/kernel/perf_event_paranoid";
	int64_t paranoid;
	int r = sysroot_read_number(context->root, &paranoid, "%s", path);

	if (r == -ENOENT) {
		report_finding(FAULT, topic,
			       "there is no /%s; boot a kernel that has CONFIG_PERF_EVENTS=y",
			       path);
	} else if (r < 0) {
		report_finding(NOTE, topic, "cannot read /%s: %s", path, strerror(-r));
	} else {
		report_finding(OK, topic, "kernel.perf_event_paranoid is %" PRId64, paranoid);
		check_capabilities(context, paranoid);
	}
}

static bool is_core_pmu(const struct sysroot *root, const char *name)
{
	int64_t type = -1;

	sysroot_read_number(root, &type, PMU_DIRECTORY "/%s/type", name);
	return type == PERF_TYPE_RAW || sysroot_check(root, PMU_DIRECTORY "/%s/cpus", name) == 0;
}

static void check_memory_pmu(struct check_context *context, const struct name_list *pmus)
{
	static const char topic[] = "Memory PMU";
	bool is_intel = context->cpu.vendor == CPU_VENDOR_INTEL;

	if (!is_intel && context->cpu.vendor != CPU_VENDOR_AMD)
		return;
	ARRAY_FOREACH(name, pmus->names, pmus->count) {
		if (fnmatch("@(uncore_imc|amd_df|amd_umc|amd_nb)*", *name, FNM_EXTMATCH) == 0) {
			report_finding(OK, topic, "the kernel has %s", *name);
			return;
		}
	}
	if (cpu_model_has_flag(&context->cpu, "hypervisor")) {
		report_finding(NOTE, topic, "none; DRAM traffic can be counted only on the host");
		return;
	}
	report_finding(NOTE, topic, "none, so DRAM traffic cannot be counted; load its driver");
	suggest_command(is_intel ? "sudo modprobe intel-uncore" : "sudo modprobe amd-uncore");
	suggest_command("sudo systemctl restart miniprofd");
}

static void check_pmus(struct check_context *context)
{
	static const char topic[] = "Core PMU";
	AUTO(name_list_clear) struct name_list pmus = {};

	sysroot_list(context->root, &pmus, PMU_DIRECTORY);
	for (size_t i = 0; i < pmus.count; i++) {
		if (!is_core_pmu(context->root, pmus.names[i]))
			continue;
		report_finding(OK, topic, "the kernel has %s", pmus.names[i]);
		context->has_core_pmu = true;
	}
	if (context->has_core_pmu) {
		check_memory_pmu(context, &pmus);
	} else if (cpu_model_has_flag(&context->cpu, "hypervisor")) {
		report_finding(
			NOTE, topic,
			"none, so only software events count; have the host pass its PMU on to "
			"this virtual machine (QEMU: -cpu host,pmu=on)");
	} else {
		report_finding(NOTE, topic,
			       "none, so only software events count; the kernel's log may say why");
		suggest_command("sudo dmesg | grep -iE 'perf|pmu'");
	}
}

static void check_watchdog(struct check_context *context)
{
	static const char topic[] = "NMI watchdog";
	bool uses_msr = strcmp(reply_get_text(context->status, "backend"), "msr") == 0;
	int64_t is_on = 0;

	sysroot_read_number(context->root, &is_on, "proc/sys/kernel/nmi_watchdog");
	if (!is_on || !context->has_core_pmu) {
		report_finding(OK, topic, "holds no counter");
		return;
	}
	if (uses_msr)
		report_finding(FAULT, topic, "is on, and the msr back end cannot share with it");
	else
		report_finding(NOTE, topic,
			       "holds a counter on each CPU, which miniprofd plans around; "
			       "to free it, at the cost of detecting hard lockups:");
	suggest_command("sudo sysctl kernel.nmi_watchdog=0");
}

static void check_daemon_descriptors(struct check_context *context, const char *topic,
				     uint64_t limit, uint64_t hard_limit)
{
	AUTO(name_list_clear) struct name_list open = {};
	AUTO_FREE char *fix = xasprintf("sudo prlimit --pid %lld --nofile=%" PRIu64 ":%" PRIu64,
					reply_get_integer(context->status, "pid"), 2 * limit,
					MAX(2 * limit, hard_limit));

	if (sysroot_list(context->root, &open, "%s/fd", context->process) < 0) {
		report_finding(NOTE, topic,
			       "miniprofd may open %" PRIu64 "; only root can see how many it uses",
			       limit);
	} else if (open.count + MIN_FREE_DESCRIPTORS <= limit) {
		report_finding(OK, topic, "miniprofd uses %zu of %" PRIu64, open.count, limit);
	} else {
		report_finding(FAULT, topic,
			       "miniprofd uses %zu of %" PRIu64 "; raise the limit now, "
			       "and for later starts with LimitNOFILE= in the service",
			       open.count, limit);
		suggest_command(fix);
	}
}

/* The daemon raises its soft limit as needed, so before it starts only `hard_limit` matters. */
static void check_own_descriptors(struct check_context *context, const char *topic,
				  uint64_t hard_limit)
{
	AUTO(idset_clear) struct idset online = {};

	topology_read_online(context->root, &online);
	size_t needed = idset_count(&online) * DESCRIPTORS_PER_CPU + OTHER_DESCRIPTORS;
	report_finding(needed <= hard_limit ? OK : NOTE, topic,
		       "your hard limit is %" PRIu64 ", and %d events on each CPU need about %zu",
		       hard_limit, DESCRIPTORS_PER_CPU, needed);
	if (needed > hard_limit)
		suggest_command(number_printf("sudo prlimit --pid $$ --nofile=:%zu", needed).text);
}

static void check_descriptors(struct check_context *context)
{
	static const char topic[] = "Descriptors";
	AUTO_FREE char *limits =
		read_field(context->root, context->process, "limits", "Max open files");
	char *rest;

	if (!limits) {
		report_finding(NOTE, topic, "the limit cannot be read from here");
		return;
	}
	uint64_t soft_limit = strtoull(limits, &rest, 10);
	uint64_t hard_limit = strtoull(rest, nullptr, 10);
	if (context->status)
		check_daemon_descriptors(context, topic, soft_limit, hard_limit);
	else
		check_own_descriptors(context, topic, hard_limit);
}

static void check_events(struct check_context *context)
{
	json_auto_t *by_cause =
		reply_group_by_cause(json_object_get(context->status, "unavailable"));

	REPLY_FOREACH_FIELD(cause, names, by_cause) {
		AUTO_FREE char *list = reply_join_keys(names);

		report_finding(NOTE, "Unavailable", "%s: %s", list, cause);
	}
	if (json_object_size(by_cause) > 0)
		suggest_command("miniprofctl list   # what this machine can count");
	else
		report_finding(OK, "Events", "none is unavailable");
	if (reply_get_flag(context->status, "lent"))
		report_finding(NOTE, "Counters", "lent, until 'miniprofctl lend' ends");
}

/* Returns the exit status; a limit that miniprofd works around is not a fault. */
static int run_checks(const struct sysroot *root, const char *socket_path)
{
	AUTO(clear_context) struct check_context context = { .root = root };

	cpu_model_read(&context.cpu, root);
	check_socket(&context, socket_path);
	check_permission(&context);
	check_pmus(&context);
	check_watchdog(&context);
	check_descriptors(&context);
	if (context.status)
		check_events(&context);
	if (fault_count == 0)
		puts("\nNo faults.");
	else
		printf("\n%d fault%s.\n", fault_count, fault_count == 1 ? "" : "s");
	return fault_count == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}

static int parse_option(int id, const char *value, struct error *error)
{
	if (!*value)
		return FAIL(error, -EINVAL, "%s needs a directory",
			    id == OPTION_SAVE ? "--save" : "--sysroot");
	if (id == OPTION_SAVE)
		output_directory = value;
	else
		root_directory = value;
	return 0;
}

static int run_command(const struct invocation *invocation, struct error *error)
{
	AUTO(sysroot_close) struct sysroot root = { .fd = -1 };
	int r = sysroot_open(&root, root_directory, error);

	if (r < 0)
		return r;
	if (output_directory)
		return doctor_save_sysroot(&root, output_directory, error);
	return run_checks(&root, invocation->socket_path);
}

static const struct command_option options[] = {
	{ "save", OPTION_SAVE, "DIR",
	  "instead, copy what 'miniprofd --sysroot' reads into a new directory, for a bug report" },
	{ "sysroot", OPTION_SYSROOT, "DIR", "read sys and proc below this directory" },
	{},
};

const struct command doctor_command = {
	.name = "doctor",
	.summary = "check this machine and the daemon, and say how to fix each fault",
	.options = options,
	.parse_option = parse_option,
	.run = run_command,
};
