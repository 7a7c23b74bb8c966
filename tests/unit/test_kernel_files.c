#include "collectors/system/kernel_files.h"
#include "tests/unit/scratch_tree.h"

#define NODE "sys/devices/system/node/"
#define UNKNOWN UINT64_MAX

static struct kernel_files *files;
static struct kernel_reading result;

static void read_again(void)
{
	kernel_reading_clear(&result);
	result = kernel_files_read(files);
}

static void start(const char *node_list)
{
	AUTO(idset_clear) struct idset nodes = {};

	if (files)
		kernel_files_close(files);
	assert_int_equal(idset_parse(&nodes, node_list), 0);
	files = kernel_files_open(&tree);
	kernel_files_set_nodes(files, &nodes);
	read_again();
}

/* `values` is result.system, or one of result.nodes. */
static uint64_t get_value(const struct kernel_values *values, const char *json_key)
{
	for (size_t i = 0; i < kernel_statistic_count; i++)
		if (strcmp(kernel_statistics[i].json_key, json_key) == 0)
			return values->known_mask >> i & 1 ? values->values[i] : UNKNOWN;
	fail_msg("no kernel statistic has the key %s", json_key);
	return UNKNOWN;
}

static void reads_each_node(void **)
{
	tree_put(NODE "node12/meminfo",
		 "\nNode 12 MemTotal:  8000 kB\nNode 12 MemFree: 3000 kB\n"
		 "Node 12 SwapCached: 5 kB\nNode 12 FilePages: 200 kB\nNode 12 AnonPages: 100 kB\n"
		 "Node 12 AnonHugePages: 2048 kB");
	tree_put(NODE "node12/numastat", "numa_hit 1\nnuma_miss 2\nlocal_node 5\nother_node 6");
	tree_put(NODE "node12/vmstat",
		 "pgpromote_success 7\npgpromote_candidate 900\n"
		 "pgdemote_kswapd 1\npgdemote_direct 2\npgsteal_kswapd 10\npgsteal_direct 20\n"
		 "pgsteal_anon 5\npgsteal_file 25");
	tree_put(NODE "node3/vmstat", "nr_vmscan_immediate_reclaim 4\nworkingset_nodereclaim 3");
	start("3,12");
	assert_int_equal(result.node_count, 2);
	assert_int_equal(result.nodes[0].known_mask, 0);
	assert_int_equal(result.nodes[1].node, 12);
	assert_int_equal(get_value(&result.nodes[1], "total_bytes"), 8192000);
	assert_int_equal(get_value(&result.nodes[1], "free_bytes"), 3072000);
	assert_int_equal(get_value(&result.nodes[1], "page_cache_bytes"), 204800);
	assert_int_equal(get_value(&result.nodes[1], "anonymous_bytes"), 102400);
	assert_int_equal(get_value(&result.nodes[1], "transparent_huge_bytes"), 2097152);
	assert_int_equal(get_value(&result.nodes[1], "local_pages_per_second"), 5);
	assert_int_equal(get_value(&result.nodes[1], "other_node_pages_per_second"), 6);
	assert_int_equal(get_value(&result.nodes[1], "miss_pages_per_second"), 2);
	assert_int_equal(get_value(&result.nodes[1], "promoted_pages_per_second"), 7);
	assert_int_equal(get_value(&result.nodes[1], "demoted_pages_per_second"), 3);
	assert_int_equal(get_value(&result.nodes[1], "reclaimed_pages_per_second"), 30);

	tree_put(NODE "node12/meminfo", "Node 12 MemFree: 1 kB");
	read_again();
	assert_int_equal(get_value(&result.nodes[1], "free_bytes"), 1024);
	assert_int_equal(get_value(&result.nodes[1], "total_bytes"), UNKNOWN);
}

static void huge_pages_of_every_size(void **)
{
	tree_put(NODE "node0/meminfo", "Node 0 HugePages_Total: 4\nNode 0 HugePages_Free: 1");
	tree_put(NODE "node0/hugepages/hugepages-2048kB/nr_hugepages", "4");
	tree_put(NODE "node0/hugepages/hugepages-2048kB/free_hugepages", "1");
	tree_put(NODE "node0/hugepages/hugepages-1048576kB/nr_hugepages", "1");
	tree_put(NODE "node0/hugepages/hugepages-1048576kB/free_hugepages", "0");
	tree_put(NODE "node1/meminfo", "Node 1 HugePages_Total: 4");
	start("0-1");
	assert_int_equal(get_value(&result.nodes[0], "huge_total_bytes"), 1032 << 20);
	assert_int_equal(get_value(&result.nodes[0], "huge_free_bytes"), 2 << 20);
	/* Nothing says how large these four are. */
	assert_int_equal(get_value(&result.nodes[1], "huge_total_bytes"), UNKNOWN);
}

static void an_empty_pool_has_nothing_free(void **)
{
	tree_put(NODE "node0/hugepages/hugepages-2048kB/nr_hugepages", "0");
	start("0");
	assert_int_equal(get_value(&result.nodes[0], "huge_total_bytes"), 0);
	assert_int_equal(get_value(&result.nodes[0], "huge_free_bytes"), 0);
}

static void allocations_in_both_files_count_once(void **)
{
	tree_put(NODE "node0/vmstat", "numa_hit 9\nnuma_miss 2\nnuma_local 5\nnuma_other 6");
	tree_put(NODE "node0/numastat", "numa_hit 9\nnuma_miss 2\nlocal_node 5\nother_node 6");
	start("0");
	assert_int_equal(get_value(&result.nodes[0], "local_pages_per_second"), 5);
	assert_int_equal(get_value(&result.nodes[0], "other_node_pages_per_second"), 6);
	assert_int_equal(get_value(&result.nodes[0], "miss_pages_per_second"), 2);
}

static void numastat_switched_off_is_unknown(void **)
{
	tree_put(NODE "node0/numastat", "local_node 0");
	tree_put(NODE "node1/numastat", "local_node 1");
	start("0-1");
	assert_int_equal(get_value(&result.nodes[0], "local_pages_per_second"), 0);
	tree_put(NODE "node1/numastat", "local_node 0");
	read_again();
	assert_int_equal(get_value(&result.nodes[0], "local_pages_per_second"), UNKNOWN);
}

static void kernel_without_numa(void **)
{
	tree_put("proc/meminfo", "MemTotal: 100 kB\nBuffers: 1 kB\nCached: 2 kB\nSwapCached: 4 kB\n"
				 "HugePages_Total: 3\nHugepagesize: 2048 kB");
	start("0");
	assert_int_equal(get_value(&result.nodes[0], "total_bytes"), 102400);
	assert_int_equal(get_value(&result.nodes[0], "page_cache_bytes"), 7168);
	assert_int_equal(get_value(&result.nodes[0], "huge_total_bytes"), 6 << 20);
	assert_int_equal(get_value(&result.nodes[0], "local_pages_per_second"), UNKNOWN);
}

static void busy_time_has_no_idle_and_no_guest_twice(void **)
{
	tree_put("proc/stat",
		 "cpu  1 9 9 9\ncpu0 1 2 4 8 16 32 64 128 1 2\ncpu2 1 0 1 5\nintr 7 7");
	start("0");
	assert_int_equal(result.cpu_limit, 3);
	assert_int_equal(result.cpus[0].busy, 231);
	assert_int_equal(result.cpus[0].total, 255);
	assert_int_equal(result.cpus[1].total, 0);
	assert_int_equal(result.cpus[2].total, 7);
}

static bool has_cpus(const char *list)
{
	AUTO(idset_clear) struct idset cpus = {};

	idset_parse(&cpus, list);
	return kernel_reading_has_cpus(&result, &cpus);
}

static void tells_which_cpus_it_saw(void **)
{
	tree_put("proc/stat", "cpu0 1 0 1 5\ncpu2 1 0 1 5");
	start("0");
	assert_true(has_cpus("0,2"));
	assert_false(has_cpus("0"));
	assert_false(has_cpus("0-2"));
	assert_false(has_cpus("0,2-3"));
}

static void time_never_runs_backwards(void **)
{
	tree_put("proc/stat", "cpu0 10 0 0 100 50\ncpu1 1 1 1 1");
	start("0");
	tree_put("proc/stat", "cpu0 15 0 0 100 20");
	read_again();
	assert_int_equal(result.cpus[0].busy, 15);
	assert_int_equal(result.cpus[0].total, 165);
	assert_int_equal(result.cpu_limit, 1);
	tree_put("proc/stat", "cpu0 15 0 0 110 20");
	read_again();
	assert_int_equal(result.cpus[0].total, 175);
}

static void file_larger_than_the_buffer(void **)
{
	AUTO_FREE char *text = xasprintf("cpu0%50000d\ncpu5000 2 0 0 3", 1);

	tree_put("proc/stat", text);
	start("0");
	assert_int_equal(result.cpu_limit, 5001);
	assert_int_equal(result.cpus[5000].total, 5);
}

/* Only sizes from meminfo and the hugetlb pools are converted, and vmstat's levels are pages. */
static void gauges_are_in_bytes_and_counters_are_not(void **)
{
	ARRAY_FOREACH(statistic, kernel_statistics, kernel_statistic_count) {
		bool is_gauge = statistic->type == KERNEL_GAUGE;

		assert_non_null(strstr(statistic->json_key, is_gauge ? "_bytes" : "_per_second"));
		assert_non_null(strstr(statistic->prometheus_name, is_gauge ? "_bytes" : "_total"));
		for (int file = 0; file < KERNEL_FILE_COUNT; file++)
			if (statistic->lines[file] && is_gauge != (file <= KERNEL_PROC_MEMINFO))
				fail_msg("%s has the wrong type for file %d", statistic->json_key,
					 file);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(reads_each_node),
		TREE_TEST(huge_pages_of_every_size),
		TREE_TEST(an_empty_pool_has_nothing_free),
		TREE_TEST(allocations_in_both_files_count_once),
		TREE_TEST(numastat_switched_off_is_unknown),
		TREE_TEST(kernel_without_numa),
		TREE_TEST(busy_time_has_no_idle_and_no_guest_twice),
		TREE_TEST(tells_which_cpus_it_saw),
		TREE_TEST(time_never_runs_backwards),
		TREE_TEST(file_larger_than_the_buffer),
		cmocka_unit_test(gauges_are_in_bytes_and_counters_are_not),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
