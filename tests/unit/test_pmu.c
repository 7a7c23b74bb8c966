#include "collectors/pmu/pmu.h"
#include "tests/unit/scratch_tree.h"

static struct pmu_list pmus;

static void load(void)
{
	AUTO(topology_clear) struct topology topology = {};
	struct error error;

	tree_put("sys/devices/system/cpu/online", "0-5");
	assert_int_equal(topology_read(&topology, &tree, &error), 0);
	pmu_list_clear(&pmus);
	pmu_list_read(&pmus, &tree, &topology);
}

static void assert_pmu(const char *name, enum pmu_kind kind, const char *cpus)
{
	const struct pmu *pmu = pmu_find(&pmus, name);

	assert_non_null(pmu);
	assert_int_equal(pmu->kind, kind);
	assert_ids(&pmu->cpus, cpus);
}

static void tells_kinds_apart(void **)
{
	tree_put(PMU_DIRECTORY "/cpu/type", "4");
	tree_put(PMU_DIRECTORY "/msr/type", "9");
	tree_put(PMU_DIRECTORY "/armv8_pmuv3_0/type", "8");
	tree_put(PMU_DIRECTORY "/armv8_pmuv3_0/cpus", "4-7");
	tree_put(PMU_DIRECTORY "/uncore_imc_0/type", "20");
	tree_put(PMU_DIRECTORY "/uncore_imc_0/cpumask", "0,3");
	load();
	assert_pmu("cpu", PMU_CORE, "0-5");
	assert_pmu("msr", PMU_FREE, "0-5");
	assert_pmu("armv8_pmuv3_0", PMU_CORE, "4-5");
	assert_pmu("uncore_imc_0", PMU_SHARED, "0,3");
}

static void lists_only_pmus_in_sysfs(void **)
{
	tree_put("proc/cpuinfo", "vendor_id : AuthenticAMD\ncpu family : 21");
	load();
	assert_int_equal(pmus.count, 0);
	tree_put(PMU_DIRECTORY "/software/type", "1");
	load();
	assert_int_equal(pmus.count, 1);
	assert_pmu("software", PMU_FREE, "0-5");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(tells_kinds_apart),
		TREE_TEST(lists_only_pmus_in_sysfs),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
