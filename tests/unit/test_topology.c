#include <jansson.h>
#include <spawn.h>
#include <sys/wait.h>

#include "collectors/system/topology.h"
#include "tests/unit/scratch_tree.h"

#define CPU "sys/devices/system/cpu/"
#define NODE "sys/devices/system/node/"

static void assert_node(const struct topology *topology, int node, const char *expected)
{
	AUTO(idset_clear) struct idset cpus = {};

	topology_get_node_cpus(topology, node, &cpus);
	assert_ids(&cpus, expected);
}

static const char *text_at(const json_t *object, const char *key)
{
	return json_string_value(json_object_get(object, key));
}

static void compare(const struct topology *topology, json_t *expected)
{
	AUTO(idset_clear) struct idset cores = {};
	json_t *nodes = json_object_get(expected, "nodes");
	json_t *cpus;
	const char *id;

	assert_ids(&topology->online, text_at(expected, "online"));
	assert_int_equal(idset_count(&topology->nodes), json_object_size(nodes));
	json_object_foreach(nodes, id, cpus) {
		int node = (int)strtol(id, nullptr, 10);

		assert_true(idset_has(&topology->nodes, node));
		assert_node(topology, node, json_string_value(cpus));
	}
	json_object_foreach(json_object_get(expected, "packages"), id, cpus) {
		AUTO(idset_clear) struct idset members = {};

		IDSET_FOREACH(cpu, &topology->online)
			if (topology->cpus[cpu].socket == strtol(id, nullptr, 10))
				idset_add(&members, cpu);
		assert_ids(&members, json_string_value(cpus));
	}
	IDSET_FOREACH(cpu, &topology->online)
		idset_add(&cores, topology->cpus[cpu].core);
	assert_int_equal(idset_count(&cores),
			 json_integer_value(json_object_get(expected, "cores")));
}

static void check_recording(const char *directory, const char *name, json_t *expected)
{
	AUTO_FREE char *archive = xasprintf("%s/%s.tar.xz", directory, name);
	AUTO_FREE char *path = xasprintf("%s/%s", tree_path, name);
	const char *command[] = { "tar", "-xf", archive, "-C", tree_path, nullptr };
	AUTO(topology_clear) struct topology topology = {};
	AUTO(sysroot_close) struct sysroot root = { -1 };
	struct error error;
	int status;
	pid_t tar;

	print_message("%s\n", name);
	assert_int_equal(posix_spawnp(&tar, "tar", nullptr, nullptr, (char **)command, environ), 0);
	assert_int_equal(waitpid(tar, &status, 0), tar);
	assert_int_equal(status, 0);
	assert_int_equal(sysroot_open(&root, path, &error), 0);
	assert_int_equal(topology_read(&topology, &root, &error), 0);
	compare(&topology, expected);
}

static void recorded_machines(void **)
{
	const char *source = getenv("srcdir");
	AUTO_FREE char *directory = xasprintf("%s/../shared/topologies", source ? source : ".");
	AUTO_FREE char *answers = xasprintf("%s/expected.json", directory);
	json_t *machines, *expected;
	const char *name;

	if (access(answers, R_OK) < 0) {
		print_message("no recorded machines in %s\n", directory);
		free(TAKE(directory));
		free(TAKE(answers));
		skip();
	}
	machines = json_load_file(answers, 0, nullptr);
	assert_true(json_object_size(machines) > 0);
	json_object_foreach(machines, name, expected)
		check_recording(directory, name, expected);
	json_decref(machines);
}

static void write_cpu_topology(int cpu, const char *package_id, const char *sibling_file,
			       const char *siblings)
{
	AUTO_FREE char *package_path = xasprintf(CPU "cpu%d/topology/physical_package_id", cpu);
	AUTO_FREE char *sibling_path = xasprintf(CPU "cpu%d/topology/%s", cpu, sibling_file);
	AUTO_FREE char *core_path = xasprintf(CPU "cpu%d/topology/core_id", cpu);

	tree_put(package_path, package_id);
	tree_put(sibling_path, siblings);
	/* core_id repeats between the dies of a package, so it does not identify a core. */
	tree_put(core_path, "0");
}

/* Some kernels write a NUL after the newline of a sysfs file. */
static void append_nul(const char *path)
{
	AUTO_CLOSE int fd = openat(tree.fd, path, O_WRONLY | O_APPEND | O_CLOEXEC);

	assert_int_equal(write(fd, "", 1), 1);
}

/* `expected_json` has the format of one machine in the recordings' expected.json. */
static void assert_topology(const char *expected_json)
{
	AUTO(topology_clear) struct topology topology = {};
	json_t *expected = json_loads(expected_json, 0, nullptr);
	struct error error;

	assert_non_null(expected);
	assert_int_equal(topology_read(&topology, &tree, &error), 0);
	compare(&topology, expected);
	json_decref(expected);
}

static void reads_interleaved_nodes_with_smt(void **)
{
	static const char *const siblings[] = { "0,4", "1,5", "2,6", "3,7" };

	tree_put(CPU "online", "0-7");
	tree_put(NODE "online", "0-4");
	for (int cpu = 0; cpu < 8; cpu++)
		write_cpu_topology(cpu, cpu % 2 ? "1" : "0", "thread_siblings_list",
				   siblings[cpu % 4]);
	for (int node = 0; node < 5; node++) {
		AUTO_FREE char *path = xasprintf(NODE "node%d/cpulist", node);

		tree_put(path, node < 4 ? siblings[node] : "");
	}
	assert_topology("{\"online\": \"0-7\", \"cores\": 4,"
			" \"packages\": {\"0\": \"0,2,4,6\", \"1\": \"1,3,5,7\"},"
			" \"nodes\": {\"0\": \"0,4\", \"1\": \"1,5\", \"2\": \"2,6\","
			" \"3\": \"3,7\", \"4\": \"\"}}");
}

static void reads_sparse_ids_and_trailing_nuls(void **)
{
	static const char *const siblings[] = { "0", "1", "2", "3" };

	tree_put(CPU "online", "0-3");
	tree_put(NODE "online", "0,33,255");
	tree_put(NODE "node0/cpulist", "0-1");
	tree_put(NODE "node33/cpulist", "2-3");
	tree_put(NODE "node255/cpulist", "");
	append_nul(CPU "online");
	append_nul(NODE "online");
	append_nul(NODE "node33/cpulist");
	for (int cpu = 0; cpu < 4; cpu++)
		write_cpu_topology(cpu, cpu < 2 ? "40" : "9000", "thread_siblings_list",
				   siblings[cpu]);
	assert_topology("{\"online\": \"0-3\", \"cores\": 4,"
			" \"packages\": {\"40\": \"0-1\", \"9000\": \"2-3\"},"
			" \"nodes\": {\"0\": \"0-1\", \"33\": \"2-3\", \"255\": \"\"}}");
}

static void reads_hybrid_cores_with_cpu_0_offline(void **)
{
	static const char *const core_masks[] = { "03", "03", "0c", "0c", "10", "20" };

	tree_put(CPU "online", "1-5");
	tree_put(NODE "online", "0");
	tree_put(NODE "node0/cpulist", "0-7");
	for (int cpu = 1; cpu < 6; cpu++)
		write_cpu_topology(cpu, "0", "core_cpus", core_masks[cpu]);
	assert_topology("{\"online\": \"1-5\", \"cores\": 4,"
			" \"packages\": {\"0\": \"1-5\"}, \"nodes\": {\"0\": \"1-5\"}}");
}

static void old_tree_with_masks_only(void **)
{
	AUTO(topology_clear) struct topology topology = {};
	struct error error;

	tree_put(CPU "cpu0/topology/thread_siblings", "00000001,00000001");
	tree_put(CPU "cpu32/topology/thread_siblings", "00000001,00000001");
	tree_put(CPU "cpu1/online", "0");
	tree_put(CPU "cpu2/online", "1");
	tree_put(CPU "cpu2/topology/physical_package_id", "-1");
	tree_put(CPU "cpu2/topology/core_siblings", "00000000,00000006");
	tree_put(CPU "cpufreq/boost", "1");
	tree_put(NODE "node0/cpumap", "00000001,00000001");
	tree_put(NODE "node5/cpumap", "00000000,00000006");
	assert_int_equal(topology_read(&topology, &tree, &error), 0);
	assert_ids(&topology.online, "0,2,32");
	assert_ids(&topology.nodes, "0,5");
	assert_node(&topology, 0, "0,32");
	assert_node(&topology, 5, "2");
	assert_int_equal(topology.cpus[32].core, 0);
	assert_int_equal(topology.cpus[2].core, 2);
	assert_int_not_equal(topology.cpus[2].socket, topology.cpus[0].socket);
}

static void no_node_folder_is_node_zero(void **)
{
	AUTO(topology_clear) struct topology topology = {};
	struct error error;

	tree_put(CPU "online", "0-2,9000");
	tree_put(CPU "isolated", "1");
	tree_put(CPU "nohz_full", "2");
	assert_int_equal(topology_read(&topology, &tree, &error), 0);
	assert_ids(&topology.nodes, "0");
	assert_ids(&topology.isolated, "1-2");
	assert_node(&topology, 0, "0-2,9000");
}

static void cpu_outside_every_node(void **)
{
	AUTO(topology_clear) struct topology topology = {};
	struct error error;

	tree_put(CPU "online", "0-1");
	tree_put(CPU "nohz_full", "   (null)");
	tree_put(NODE "node1/cpulist", "1-7");
	assert_int_equal(topology_read(&topology, &tree, &error), 0);
	assert_ids(&topology.isolated, "");
	assert_node(&topology, NO_NODE, "0");
	assert_node(&topology, 1, "1");
}

static void empty_tree_is_an_error(void **)
{
	struct topology topology;
	struct error error;

	assert_int_equal(topology_read(&topology, &tree, &error), -ENOENT);
	assert_contains(error.message, "sys/devices/system/cpu");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(recorded_machines),
		TREE_TEST(reads_interleaved_nodes_with_smt),
		TREE_TEST(reads_sparse_ids_and_trailing_nuls),
		TREE_TEST(reads_hybrid_cores_with_cpu_0_offline),
		TREE_TEST(old_tree_with_masks_only),
		TREE_TEST(no_node_folder_is_node_zero),
		TREE_TEST(cpu_outside_every_node),
		TREE_TEST(empty_tree_is_an_error),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
