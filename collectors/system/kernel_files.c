#include "collectors/system/kernel_files.h"

#include <ctype.h>
#include <errno.h>

#include <string.h>
#include <unistd.h>

#define NODE_DIRECTORY "sys/devices/system/node"
constexpr uint64_t KIB = 1024;

struct hugetlb_pool {
	uint64_t page_bytes;
	int total_fd;
	int free_fd;
};

/* A descriptor is negative if the kernel has no such file. */
struct node_files {
	int node;
	int fds[KERNEL_FILE_COUNT];
	struct hugetlb_pool *pools;
	size_t pool_count;
};

/* The lines of one file that kernel_statistics names. */
struct file_format {
	struct line_rule {
		const char *name;
		size_t name_length;
		size_t statistic_index;
	} *rules;
	size_t rule_count;
	uint64_t statistic_mask;
};

/* Accumulates only the increases of a tick count that can decrease. */
struct monotonic_count {
	uint64_t last;
	uint64_t sum;
};

struct cpu_ticks {
	struct monotonic_count busy;
	struct monotonic_count idle;
};

struct kernel_files {
	const struct sysroot *root;
	struct file_format formats[KERNEL_FILE_COUNT];
	struct idset node_ids;
	struct node_files *nodes;
	size_t node_count;
	bool has_unreadable_node;
	int stat_fd;
	int vmstat_fd;
	/* 0 if unknown. */
	uint64_t default_huge_page_bytes;
	struct cpu_ticks *cpus;
	size_t cpu_limit;
	char *buffer;
	size_t buffer_size;
};

/* The result is valid until the next call, and empty if fd cannot be read. */
static const char *read_file(struct kernel_files *files, int fd)
{
	ssize_t length;

	if (fd < 0)
		return "";
	/* One pread() for the whole file makes its lines consistent. */
	while ((length = pread(fd, files->buffer, files->buffer_size, 0)) ==
	       (ssize_t)files->buffer_size) {
		files->buffer_size *= 2;
		files->buffer = xresize(files->buffer, 0, files->buffer_size, 1);
	}
	files->buffer[length < 0 ? 0 : length] = '\0';
	return files->buffer;
}

static const char *skip_line(const char *line)
{
	line = strchrnul(line, '\n');
	return *line ? line + 1 : line;
}

/* Unlike strtoull(), never continues into the next line. */
static bool parse_number(const char **text, uint64_t *number)
{
	while (**text == ' ')
		++*text;
	if (!isdigit((unsigned char)**text))
		return false;
	for (*number = 0; isdigit((unsigned char)**text); ++*text)
		*number = *number * 10 + (uint64_t)(**text - '0');
	return true;
}

static bool skip_prefix(const char **text, const char *prefix)
{
	if (**text != *prefix || strncmp(*text, prefix, strlen(prefix)) != 0)
		return false;
	*text += strlen(prefix);
	return true;
}

/* `text` follows the line's name. In meminfo, a number without a unit counts huge pages. */
static bool parse_value(const struct kernel_files *files, const char *text, uint64_t *value)
{
	bool is_meminfo = skip_prefix(&text, ":");

	if ((!is_meminfo && *text != ' ') || !parse_number(&text, value))
		return false;
	uint64_t unit = !is_meminfo                 ? 1
			: skip_prefix(&text, " kB") ? KIB
						    : files->default_huge_page_bytes;
	if (*value && !unit)
		return false;
	*value *= unit;
	return true;
}

/* Adds the statistics that no earlier file supplied. */
static void parse_file(const struct kernel_files *files, enum kernel_file file, const char *text,
		       struct kernel_values *values)
{
	const struct file_format *format = &files->formats[file];
	uint64_t supplied_mask = values->known_mask, value;

	for (; *text; text = skip_line(text)) {
		if (skip_prefix(&text, "Node ") && parse_number(&text, &value))
			text += strspn(text, " ");
		ARRAY_FOREACH(rule, format->rules, format->rule_count) {
			if (*text != *rule->name || supplied_mask >> rule->statistic_index & 1 ||
			    strncmp(text, rule->name, rule->name_length) != 0 ||
			    !parse_value(files, text + rule->name_length, &value))
				continue;
			values->values[rule->statistic_index] += value;
			values->known_mask |= UINT64_C(1) << rule->statistic_index;
		}
	}
}

static bool read_number(struct kernel_files *files, int fd, uint64_t *number)
{
	const char *text = read_file(files, fd);

	return parse_number(&text, number);
}

static void read_pools(struct kernel_files *files, const struct node_files *node,
		       struct kernel_values *values)
{
	const struct file_format *format = &files->formats[KERNEL_HUGETLB];
	uint64_t total_bytes = 0, free_bytes = 0;

	ARRAY_FOREACH(pool, node->pools, node->pool_count) {
		uint64_t pages, free_pages = 0;

		if (!read_number(files, pool->total_fd, &pages) ||
		    (pages && !read_number(files, pool->free_fd, &free_pages)))
			return;
		total_bytes += pages * pool->page_bytes;
		free_bytes += free_pages * pool->page_bytes;
	}
	if (!node->pool_count)
		return;
	values->known_mask |= format->statistic_mask;
	ARRAY_FOREACH(rule, format->rules, format->rule_count)
		values->values[rule->statistic_index] =
			strcmp(rule->name, "total") == 0 ? total_bytes : free_bytes;
}

static void read_node(struct kernel_files *files, const struct node_files *node,
		      struct kernel_values *values)
{
	values->node = node->node;
	read_pools(files, node, values);
	/* Each file makes the kernel sum over all CPUs, so one that adds nothing is not read. */
	for (int file = KERNEL_MEMINFO; file <= KERNEL_NUMASTAT; file++)
		if (files->formats[file].statistic_mask & ~values->known_mask)
			parse_file(files, file, read_file(files, node->fds[file]), values);
	files->has_unreadable_node |=
		!(values->known_mask & files->formats[KERNEL_MEMINFO].statistic_mask);
}

/* With vm.numa_stat=0, numastat shows zeros on every node. */
static void discard_disabled_numastat(struct kernel_reading *reading, uint64_t numastat_mask)
{
	for (size_t node = 0; node < reading->node_count; node++)
		for (size_t i = 0; i < kernel_statistic_count; i++)
			if (numastat_mask >> i & 1 && reading->nodes[node].values[i])
				return;
	for (size_t node = 0; node < reading->node_count; node++)
		reading->nodes[node].known_mask &= ~numastat_mask;
}

static uint64_t update_count(struct monotonic_count *count, uint64_t ticks)
{
	if (ticks > count->last)
		count->sum += ticks - count->last;
	count->last = ticks;
	return count->sum;
}

static struct cpu_time parse_cpu_time(const char *columns, struct cpu_ticks *ticks)
{
	/* The guest columns that follow are already part of USER and NICE. */
	enum { USER, NICE, SYSTEM, IDLE, IOWAIT, IRQ, SOFTIRQ, STEAL, COLUMN_COUNT };
	uint64_t busy = 0, idle = 0, number;

	for (int column = USER; column < COLUMN_COUNT && parse_number(&columns, &number); column++)
		*(column == IDLE || column == IOWAIT ? &idle : &busy) += number;
	/* iowait can decrease, and some kernels reset the idle time on hotplug. */
	busy = update_count(&ticks->busy, busy);
	idle = update_count(&ticks->idle, idle);
	return (struct cpu_time){ .busy = busy, .total = busy + idle };
}

static void read_cpu_times(struct kernel_files *files, struct kernel_reading *reading)
{
	const char *text = read_file(files, files->stat_fd);

	for (uint64_t cpu; skip_prefix(&text, "cpu"); text = skip_line(text)) {
		/* The first line, the sum, has no CPU number. */
		if (*text == ' ' || !parse_number(&text, &cpu) || cpu > IDSET_LARGEST_ID)
			continue;
		while (files->cpu_limit <= cpu)
			(void)APPEND(files->cpus, files->cpu_limit);
		while ((uint64_t)reading->cpu_limit <= cpu)
			(void)APPEND(reading->cpus, reading->cpu_limit);
		reading->cpus[cpu] = parse_cpu_time(text, &files->cpus[cpu]);
	}
}

struct kernel_reading kernel_files_read(struct kernel_files *files)
{
	struct kernel_reading reading = { .node_count = files->node_count };

	reading.nodes = xcalloc(files->node_count, sizeof(*reading.nodes));

	for (size_t i = 0; i < files->node_count; i++)
		read_node(files, &files->nodes[i], &reading.nodes[i]);
	discard_disabled_numastat(&reading, files->formats[KERNEL_NUMASTAT].statistic_mask);
	if (files->formats[KERNEL_PROC_VMSTAT].rule_count)
		parse_file(files, KERNEL_PROC_VMSTAT, read_file(files, files->vmstat_fd),
			   &reading.system);
	read_cpu_times(files, &reading);
	return reading;
}

void kernel_reading_clear(struct kernel_reading *reading)
{
	free(reading->nodes);
	free(reading->cpus);
}

bool kernel_reading_has_cpus(const struct kernel_reading *reading, const struct idset *cpus)
{
	for (int cpu = 0; cpu < reading->cpu_limit; cpu++)
		if ((reading->cpus[cpu].total > 0) != idset_has(cpus, cpu))
			return false;
	return idset_last(cpus) < reading->cpu_limit;
}

static void open_node(struct node_files *files, const struct sysroot *root, int node)
{
	AUTO_FREE char *path = xasprintf(NODE_DIRECTORY "/node%d", node);
	bool has_numa = node > 0 || sysroot_check(root, "%s", path) != -ENOENT;
	AUTO_FREE char *pools = xasprintf("%s/hugepages", has_numa ? path : "sys/kernel/mm");
	AUTO(name_list_clear) struct name_list entries = {};

	files->node = node;
	files->fds[KERNEL_MEMINFO] =
		sysroot_open_file(root, "%s/meminfo", has_numa ? path : "proc");
	files->fds[KERNEL_PROC_MEMINFO] = has_numa ? -1 : sysroot_open_file(root, "proc/meminfo");
	files->fds[KERNEL_VMSTAT] = sysroot_open_file(root, "%s/vmstat", path);
	files->fds[KERNEL_NUMASTAT] = sysroot_open_file(root, "%s/numastat", path);
	sysroot_list(root, &entries, "%s", pools);
	for (size_t i = 0; i < entries.count; i++) {
		const char *name = entries.names[i], *size = name;
		uint64_t kib;

		if (skip_prefix(&size, "hugepages-") && parse_number(&size, &kib))
			*APPEND(files->pools, files->pool_count) = (struct hugetlb_pool){
				kib * KIB,
				sysroot_open_file(root, "%s/%s/nr_hugepages", pools, name),
				sysroot_open_file(root, "%s/%s/free_hugepages", pools, name)
			};
	}
}

static void close_nodes(struct kernel_files *files)
{
	for (; files->node_count; files->node_count--) {
		struct node_files *node = &files->nodes[files->node_count - 1];

		for (int file = KERNEL_MEMINFO; file <= KERNEL_NUMASTAT; file++)
			close_pointee(&node->fds[file]);
		for (size_t i = 0; i < node->pool_count; i++) {
			close_pointee(&node->pools[i].total_fd);
			close_pointee(&node->pools[i].free_fd);
		}
		free(node->pools);
	}
	free(TAKE(files->nodes));
	idset_clear(&files->node_ids);
}

void kernel_files_set_nodes(struct kernel_files *files, const struct idset *nodes)
{
	if (!files->has_unreadable_node && idset_equal(&files->node_ids, nodes))
		return;
	close_nodes(files);
	files->has_unreadable_node = false;
	idset_add_all(&files->node_ids, nodes);
	IDSET_FOREACH(node, nodes)
		open_node(APPEND(files->nodes, files->node_count), files->root, node);
}

static void add_rules(struct file_format *format, const char *names, size_t statistic_index)
{
	for (size_t length; names && (length = strcspn(names, " "));
	     names += length + !!names[length]) {
		*APPEND(format->rules, format->rule_count) =
			(struct line_rule){ names, length, statistic_index };
		format->statistic_mask |= UINT64_C(1) << statistic_index;
	}
}

struct kernel_files *kernel_files_open(const struct sysroot *root)
{
	struct kernel_files *files = xmalloc(sizeof(*files));
	AUTO_CLOSE int meminfo_fd = sysroot_open_file(root, "proc/meminfo");

	*files = (struct kernel_files){ .root = root,
					.stat_fd = sysroot_open_file(root, "proc/stat"),
					.vmstat_fd = sysroot_open_file(root, "proc/vmstat"),
					.buffer = xmalloc(4 * KIB),
					.buffer_size = 4 * KIB };
	for (size_t i = 0; i < kernel_statistic_count; i++)
		for (int file = 0; file < KERNEL_FILE_COUNT; file++)
			add_rules(&files->formats[file], kernel_statistics[i].lines[file], i);
	for (const char *text = read_file(files, meminfo_fd); *text; text = skip_line(text))
		if (skip_prefix(&text, "Hugepagesize"))
			parse_value(files, text, &files->default_huge_page_bytes);
	return files;
}

void kernel_files_close(struct kernel_files *files)
{
	close_nodes(files);
	close_pointee(&files->stat_fd);
	close_pointee(&files->vmstat_fd);
	for (int file = 0; file < KERNEL_FILE_COUNT; file++)
		free(files->formats[file].rules);
	free(files->cpus);
	free(files->buffer);
	free(files);
}
