#include "collectors/system/cpuinfo.h"
#include "tests/unit/scratch_tree.h"

static void reads_only_the_first_x86_block(void **)
{
	AUTO(cpu_model_clear) struct cpu_model model = {};

	tree_put("proc/cpuinfo",
		 "processor\t: 0\nvendor_id\t: AuthenticAMD\ncpu family\t: 25\n"
		 "model\t\t: 17\nmodel name\t: 9654\nflags\t\t: fpu perfctr_core ibs\n\n"
		 "processor\t: 1\nmodel\t\t: 99");
	cpu_model_read(&model, &tree);
	assert_int_equal(model.vendor, CPU_VENDOR_AMD);
	assert_int_equal(model.family, 25);
	assert_int_equal(model.model, 17);
	assert_true(cpu_model_has_flag(&model, "fpu"));
	assert_true(cpu_model_has_flag(&model, "ibs"));
	assert_false(cpu_model_has_flag(&model, "perfctr"));
	assert_false(cpu_model_has_flag(&model, "core"));
}

static void reads_arm(void **)
{
	AUTO(cpu_model_clear) struct cpu_model model = {};

	tree_put("proc/cpuinfo",
		 "Features\t: fp asimd\nCPU implementer\t: 0x41\nCPU part\t: 0xd0c");
	cpu_model_read(&model, &tree);
	assert_int_equal(model.vendor, CPU_VENDOR_ARM);
	assert_int_equal(model.implementer, 0x41);
	assert_int_equal(model.part, 0xd0c);
	assert_true(cpu_model_has_flag(&model, "asimd"));
}

static void no_file_gives_an_unknown_model(void **)
{
	struct cpu_model model;

	cpu_model_read(&model, &tree);
	assert_int_equal(model.vendor, CPU_VENDOR_UNKNOWN);
	assert_false(cpu_model_has_flag(&model, "fpu"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(reads_only_the_first_x86_block),
		TREE_TEST(reads_arm),
		TREE_TEST(no_file_gives_an_unknown_model),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
