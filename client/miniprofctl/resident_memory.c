#include "client/miniprofctl/resident_memory.h"

#include <ctype.h>
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "client/miniprofctl/reply.h"

static const struct {
	int result;
	const char *reason, *meaning;
} failures[] = {
	{ -EACCES, "not_permitted",
	  "reading it requires CAP_SYS_PTRACE, which sudo usually gives" },
	{ -ESRCH, "gone", "it no longer exists" },
	{ -ENOENT, "unsupported",
	  "the kernel does not report it by node; that requires NUMA support and, for a cgroup, "
	  "the memory controller of cgroup v2" },
	{ 0, "failed", "it could not be read" },
};

/* Adds each field of the form " N1=25" in `line`, multiplied by `unit`. */
static void add_node_fields(const char *line, uint64_t unit, struct node_distribution *memory)
{
	while ((line = strstr(line, " N"))) {
		char *end;

		line += strlen(" N");
		long node = strtol(line, &end, 10);
		if (isdigit((unsigned char)*line) && *end == '=')
			node_distribution_add(memory, node, strtoull(end + 1, nullptr, 10) * unit);
	}
}

/* Each mapping counts in pages of its own size. The kernel escapes ' ' and '=' in file names. */
static void add_mapping(const char *line, struct node_distribution *memory)
{
	static const char key[] = " kernelpagesize_kB=";
	const char *size = strstr(line, key);

	if (size)
		add_node_fields(line, strtoull(size + strlen(key), nullptr, 10) * 1024, memory);
}

/* The other lines are subsets of these, or kernel memory. */
static void add_cgroup_line(const char *line, struct node_distribution *memory)
{
	static const char *const kinds[] = { "anon ", "file ", "hugetlb " };

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (strncmp(line, kinds[i], strlen(kinds[i])) == 0)
			add_node_fields(line, 1, memory);
}

/* Closes `fd`, or returns it if it is a negative errno. */
static int add_lines(int fd, void (*add)(const char *, struct node_distribution *),
		     struct node_distribution *memory)
{
	AUTO_FREE char *line = nullptr;
	size_t size = 0;

	if (fd < 0)
		return fd;
	FILE *file = fdopen(fd, "r");
	if (!file)
		out_of_memory();
	while (getline(&line, &size, file) >= 0)
		add(line, memory);
	int r = ferror(file) ? -errno : 0;
	fclose(file);
	return r;
}

/* After the main thread exits, a process's memory is visible only through its other threads. */
static int find_live_thread(const struct sysroot *root, pid_t pid, struct task *thread)
{
	AUTO(task_list_clear) struct task_list threads = {};

	process_list_threads(root, pid, &threads);
	for (size_t i = 0; i < threads.count; i++) {
		if (threads.tasks[i].has_address_space) {
			*thread = threads.tasks[i];
			return 0;
		}
	}
	return -ESRCH;
}

int resident_memory_read_process(const struct sysroot *root, const struct task *process,
				 struct node_distribution *memory)
{
	struct task reader = *process, after;

	if (process->is_kernel_thread)
		return 0;
	if (!process->has_address_space && find_live_thread(root, process->id, &reader) < 0)
		return -ESRCH;
	int r = add_lines(sysroot_open_file(root, "proc/%d/numa_maps", reader.id), add_mapping,
			  memory);
	/* An exit truncates the file without an error, and the id may have been reused. */
	if (process_read(root, reader.id, &after) < 0 || after.start != reader.start ||
	    !after.has_address_space)
		return -ESRCH;
	return r == -EPERM ? -EACCES : r;
}

int resident_memory_read_cgroup(const struct sysroot *root, const char *path,
				struct node_distribution *memory)
{
	return add_lines(sysroot_open_file(root, "sys/fs/cgroup/%s/memory.numa_stat", path),
			 add_cgroup_line, memory);
}

json_t *resident_memory_build_json(const struct node_distribution *memory, int result)
{
	if (result < 0) {
		auto failure = failures;

		while (failure->result && failure->result != result)
			failure++;
		return json_pack("{snsnss}", "total_bytes", "nodes", "reason", failure->reason);
	}
	json_t *nodes = json_array();
	for (int node = 0; node < memory->node_count; node++)
		if (memory->amounts[node] > 0)
			json_array_append_new(nodes, json_pack("{sisI}", "node", node, "bytes",
							       (json_int_t)memory->amounts[node]));
	return json_pack("{sIso}", "total_bytes", (json_int_t)memory->total, "nodes", nodes);
}

const char *resident_memory_get_error(const json_t *memory)
{
	ARRAY_FOREACH(failure, failures, ARRAY_SIZE(failures))
		if (strcmp(failure->reason, reply_get_text(memory, "reason")) == 0)
			return failure->meaning;
	return nullptr;
}
