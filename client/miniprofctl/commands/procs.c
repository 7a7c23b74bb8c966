/* miniprofctl procs: the busiest processes, with the nodes of their CPU time and memory. */
#include <errno.h>
#include <sys/param.h>
#include <unistd.h>

#include "client/miniprofctl/command.h"
#include "client/miniprofctl/commands/procs_table.h"
#include "client/miniprofctl/format/number.h"
#include "client/miniprofctl/reply.h"
#include "client/miniprofctl/resident_memory.h"
#include "collectors/system/topology.h"
#include "common/duration.h"
#include "common/protocol.h"
#include "common/text.h"

constexpr int ANY_NODE = -1;
/* The kernel reports CPU time in ticks of 10 ms. */
constexpr uint64_t MIN_SAMPLE_NS = 100 * NS_PER_MS;
constexpr uint64_t MAX_SAMPLE_NS = 3600 * NS_PER_SEC;

enum { OPTION_NODE = OPTION_OWN, OPTION_SAMPLE, OPTION_SYSROOT };

static const struct command_option options[] = {
	{ "node", OPTION_NODE, "N", "only the processes that run on this node" },
	{ "limit", 'n', "N", "show at most N processes (default: 10)" },
	{ "sample", OPTION_SAMPLE, "DURATION", "how long to sample (default: 1s)" },
	{ "json", OPTION_JSON, nullptr, "print JSON" },
	{ "sysroot", OPTION_SYSROOT, "DIR", "read sys and proc below this directory" },
	{},
};

static struct {
	int node, limit;
	uint64_t sample_ns;
	const char *root;
} requested = { .node = ANY_NODE, .limit = 10, .sample_ns = NS_PER_SEC, .root = "/" };

struct busy_process {
	struct task task;
	/* CPU time divided by the sample's duration: 1 is one fully used CPU. */
	double cpus;
	/* Each thread's ticks, charged to the node where it last ran. Omits exited threads. */
	struct node_distribution time;
};

struct sample {
	struct busy_process *processes;
	size_t count;
	uint64_t length_ns;
};

struct baseline {
	struct task_list processes;
	/* Indexed like `processes`. */
	struct task_list *threads;
	/* The maximum start time in `processes`. */
	unsigned long long latest_start;
};

static int parse_option(int id, const char *value, struct error *error)
{
	switch (id) {
	case OPTION_NODE:
		if (number_parse_int(value, 0, &requested.node) < 0)
			return FAIL(error, -EINVAL, "--node needs a node id, not '%s'", value);
		return 0;
	case 'n':
		if (number_parse_int(value, 1, &requested.limit) < 0)
			return FAIL(error, -EINVAL, "--limit needs a positive integer, not '%s'",
				    value);
		return 0;
	case OPTION_SAMPLE:
		if (duration_parse(value, &requested.sample_ns) < 0 ||
		    requested.sample_ns < MIN_SAMPLE_NS || requested.sample_ns > MAX_SAMPLE_NS)
			return FAIL(error, -EINVAL,
				    "--sample needs a duration from 100ms to 1h, not '%s'", value);
		return 0;
	default:
		requested.root = value;
		return *value ? 0 : FAIL(error, -EINVAL, "--sysroot needs a directory");
	}
}

static int get_cpu_node(const struct topology *topology, int cpu)
{
	return idset_has(&topology->online, cpu) ? topology->cpus[cpu].node : NO_NODE;
}

static void clear_baseline(struct baseline *baseline)
{
	for (size_t i = 0; baseline->threads && i < baseline->processes.count; i++)
		task_list_clear(&baseline->threads[i]);
	free(baseline->threads);
	task_list_clear(&baseline->processes);
}

static void read_baseline_threads(struct baseline *baseline, const struct sysroot *root)
{
	baseline->threads = xcalloc(baseline->processes.count, sizeof(*baseline->threads));
	for (size_t i = 0; i < baseline->processes.count; i++) {
		const struct task *process = &baseline->processes.tasks[i];

		baseline->latest_start = MAX(baseline->latest_start, process->start);
		if (process->thread_count > 1)
			process_list_threads(root, process->id, &baseline->threads[i]);
	}
}

static uint64_t get_tick_delta(const struct task *now, const struct task *before)
{
	return before ? now->busy - MIN(now->busy, before->busy) : now->busy;
}

/* `before` is the baseline's entry for the process, or nullptr if it is new. */
static void locate_threads(struct busy_process *process, const struct task *before,
			   const struct baseline *baseline, const struct topology *topology,
			   const struct sysroot *root)
{
	AUTO(task_list_clear) struct task_list threads = {};
	struct task_list earlier = {};

	if (process->task.thread_count <= 1 && (!before || before->thread_count <= 1)) {
		node_distribution_add(&process->time,
				      get_cpu_node(topology, process->task.last_cpu),
				      get_tick_delta(&process->task, before));
		return;
	}
	if (before)
		earlier = baseline->threads[before - baseline->processes.tasks];
	process_list_threads(root, process->task.id, &threads);
	ARRAY_FOREACH(thread, threads.tasks, threads.count) {
		const struct task *previous = task_list_find(&earlier, thread);

		/* The baseline lists no threads for a process that had only one. */
		if (!previous && thread->id == process->task.id)
			previous = before;
		node_distribution_add(&process->time, get_cpu_node(topology, thread->last_cpu),
				      get_tick_delta(thread, previous));
	}
}

static double get_load(const struct busy_process *process)
{
	if (requested.node == ANY_NODE)
		return process->cpus;
	return process->cpus * node_distribution_get_share(&process->time, requested.node);
}

static int compare_loads(const void *left, const void *right)
{
	const struct busy_process *a = left, *b = right;

	return COMPARE(get_load(b), get_load(a)) ?: COMPARE(a->task.id, b->task.id);
}

static void find_busy_processes(struct sample *sample, const struct task_list *processes,
				const struct baseline *baseline, const struct topology *topology,
				const struct sysroot *root)
{
	double ticks = (double)sysconf(_SC_CLK_TCK) * (double)sample->length_ns / NS_PER_SEC;

	ARRAY_FOREACH(task, processes->tasks, processes->count) {
		const struct task *before = task_list_find(&baseline->processes, task);

		/* An older process without a baseline reading has no known delta. */
		if (!before && task->start < baseline->latest_start)
			continue;
		if (get_tick_delta(task, before) == 0)
			continue;
		struct busy_process *process = APPEND(sample->processes, sample->count);
		process->task = *task;
		process->cpus = (double)get_tick_delta(task, before) / ticks;
		locate_threads(process, before, baseline, topology, root);
	}
}

static void rank_processes(struct sample *sample)
{
	ARRAY_SORT(sample->processes, sample->count, compare_loads);
	while (sample->count > 0 && get_load(&sample->processes[sample->count - 1]) == 0)
		node_distribution_clear(&sample->processes[--sample->count].time);
}

/* Blocks for the requested duration. Keeps the requested node's processes, by descending load. */
static int take_sample(struct sample *sample, const struct sysroot *root, struct error *error)
{
	AUTO(topology_clear) struct topology topology = {};
	AUTO(clear_baseline) struct baseline baseline = {};
	AUTO(task_list_clear) struct task_list processes = {};
	int node = requested.node;

	/* Without sysfs, CPU time is still reported, but not by node. */
	if (topology_read(&topology, root, error) < 0)
		idset_add(&topology.nodes, 0);
	if (node != ANY_NODE && !idset_has(&topology.nodes, node)) {
		AUTO_FREE char *nodes = idset_format(&topology.nodes);

		return FAIL(error, -ENOENT, "there is no node %d; this machine has node%s %s", node,
			    idset_count(&topology.nodes) == 1 ? "" : "s", nodes);
	}
	/* Both listings take similar time, so each process is read sample_ns apart. */
	uint64_t start_ns = clock_ns(CLOCK_MONOTONIC);
	int r = process_list(root, &baseline.processes, error);
	if (r < 0)
		return r;
	read_baseline_threads(&baseline, root);
	struct timespec deadline = timespec_of(start_ns + requested.sample_ns);
	clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &deadline, nullptr);
	sample->length_ns = clock_ns(CLOCK_MONOTONIC) - start_ns;
	r = process_list(root, &processes, error);
	find_busy_processes(sample, &processes, &baseline, &topology, root);
	rank_processes(sample);
	return r;
}

static void clear_sample(struct sample *sample)
{
	ARRAY_FOREACH(process, sample->processes, sample->count)
		node_distribution_clear(&process->time);
	free(sample->processes);
}

static json_t *describe_time(const struct node_distribution *time)
{
	json_t *nodes = time->total > 0 ? json_array() : json_null();

	for (int node = 0; node < time->node_count; node++)
		if (time->amounts[node] > 0)
			json_array_append_new(nodes,
					      json_pack("{sisf}", "node", node, "share",
							node_distribution_get_share(time, node)));
	return nodes;
}

static json_t *describe_process(const struct busy_process *process, const struct sysroot *root)
{
	AUTO(node_distribution_clear) struct node_distribution memory = {};
	AUTO_FREE char *name = text_escaped(process->task.name, TEXT_AS_UTF8);
	int r = resident_memory_read_process(root, &process->task, &memory);
	bool comparable = r == 0 && memory.total > 0 && process->time.total > 0;

	return json_pack(
		"{sisssisfsososo}", "pid", process->task.id, "name", name, "threads",
		(int)process->task.thread_count, "cpus", process->cpus, "runs_on",
		describe_time(&process->time), "memory", resident_memory_build_json(&memory, r),
		"mismatch",
		comparable ? json_real(node_distribution_get_mismatch(&process->time, &memory))
			   : json_null());
}

static json_t *describe_sample(const struct sample *sample, const struct sysroot *root)
{
	json_int_t now_ms = (json_int_t)(clock_ns(CLOCK_REALTIME) / NS_PER_MS);
	json_t *processes = json_array();

	for (size_t i = 0; i < sample->count && i < (size_t)requested.limit; i++)
		json_array_append_new(processes, describe_process(&sample->processes[i], root));
	return json_pack("{sisIsIso*sIso}", "version", PROTOCOL_VERSION, "time_ms", now_ms,
			 "interval_ns", (json_int_t)sample->length_ns, "node",
			 requested.node == ANY_NODE ? nullptr : json_integer(requested.node),
			 "busy_processes", (json_int_t)sample->count, "processes", processes);
}

static int run_command(const struct invocation *invocation, struct error *error)
{
	AUTO(sysroot_close) struct sysroot root = { .fd = -1 };
	AUTO(clear_sample) struct sample sample = {};
	int r = sysroot_open(&root, requested.root, error) ?: take_sample(&sample, &root, error);

	if (r < 0)
		return r;
	json_auto_t *report = describe_sample(&sample, &root);
	if (invocation->format == FORMAT_JSON)
		reply_print_json(report);
	else
		procs_print_table(report);
	return 0;
}

const struct command procs_command = {
	.name = "procs",
	.summary = "show the busiest processes, and the nodes of their CPUs and memory",
	.options = options,
	.parse_option = parse_option,
	.run = run_command,
};
