/* The codes are those of Intel's and AMD's manuals. LIBPFM_FORCE_PMU stands in for the CPU. */
#include <dlfcn.h>

#include "collectors/pmu/event_vendor.h"
#include "tests/unit/scratch_tree.h"

static struct pmu machine[2];
static struct pmu_list pmus;
static struct event_encoding encoding;
static struct error error;

static void pretend(const char *table)
{
#if !defined(HAVE_LIBPFM4) || !defined(__x86_64__)
	print_message("needs a build with libpfm4 for x86-64\n");
	skip();
#endif
	vendor_event_unload_library();
	setenv("LIBPFM_FORCE_PMU", table, 1);
	machine[0] = (struct pmu){ .name = (char *)"cpu", .type = 4, .kind = PMU_CORE };
	pmus = (struct pmu_list){ machine, 1 };
}

static int encode(const char *spelling)
{
	event_encoding_clear(&encoding);
	return event_encode(&encoding, spelling, &pmus, &tree, &error);
}

static void expect(const char *spelling, uint64_t config, uint64_t config1)
{
	if (encode(spelling) < 0 || encoding.unavailable)
		fail_msg("%s: %s", spelling, encoding.unavailable ?: error.message);
	assert_int_equal(encoding.code_count, 1);
	assert_ptr_equal(encoding.codes[0].pmu, &machine[0]);
	assert_int_equal(encoding.codes[0].type, 4);
	assert_int_equal(encoding.codes[0].config[0], config);
	assert_int_equal(encoding.codes[0].config[1], config1);
	assert_true(encoding.scale == 1);
}

static void expect_error(const char *spelling, const char *part)
{
	assert_true(encode(spelling) < 0);
	assert_contains(error.message, part);
}

static void encodes(void **)
{
	pretend("skx");
	expect("INST_RETIRED:ANY_P", 0xc0, 0);
	assert_false(encoding.exclude_user || encoding.exclude_kernel);
	expect("skx::INST_RETIRED:ANY_P:uk", 0xc0, 0);
	expect("OFFCORE_RESPONSE_0:DMND_DATA_RD:ANY_RESPONSE", 0x1b7, 0x10001);
	expect("INST_RETIRED:ANY_P:c=2:i", 0x28000c0, 0);
	expect("mem_load_retired.l3_miss:u", 0x20d1, 0);
	assert_true(encoding.exclude_kernel && !encoding.exclude_user);
	expect("INST_RETIRED:k:ANY_P", 0xc0, 0);
	assert_true(encoding.exclude_user && !encoding.exclude_kernel);
	pretend("amd64_fam17h_zen2");
	expect("amd64_fam17h_zen2::RETIRED_INSTRUCTIONS", 0xc0, 0);
}

static void explains_faults(void **)
{
	pretend("skx");
	expect_error("INST_RETIRD:ANY_P:u", "did you mean 'INST_RETIRED:ANY_P'");
	expect_error("mem_load_retired.l3_mis", "did you mean 'MEM_LOAD_RETIRED:L3_MISS'");
	expect_error("instrctions", "did you mean 'instructions'");
	expect_error("INST_RETIRED:ANY_P:c=99999", "attribute value");
	assert_int_equal(encode("sched:sched_switch"), 0);
	assert_contains(encoding.unavailable, "tracefs");
}

static void is_unavailable_without_its_pmu(void **)
{
	pretend("skx");
	pmus.count = 0;
	assert_int_equal(encode("INST_RETIRED:ANY_P"), 0);
	assert_contains(encoding.unavailable, "no hardware PMU");
	pmus.count = 1;
	vendor_event_unload_library();
	unsetenv("LIBPFM_FORCE_PMU");
	setenv("LIBPFM_ENCODE_INACTIVE", "1", 1);
	assert_int_equal(encode("skx_unc_imc0::UNC_M_CAS_COUNT:RD"), 0);
	unsetenv("LIBPFM_ENCODE_INACTIVE");
	assert_contains(encoding.unavailable, "no PMU for the events of skx_unc_imc0");
}

static void keeps_a_code_to_its_core_type(void **)
{
	pretend("skx");
	machine[0].name = (char *)"cpu_core";
	machine[1] = (struct pmu){ .name = (char *)"cpu_atom", .type = 10, .kind = PMU_CORE };
	pmus.count = 2;
	expect("MEM_LOAD_RETIRED:L3_MISS", 0x20d1, 0);
}

static bool is_loaded(void)
{
	void *handle = dlopen("libpfm.so.4", RTLD_NOW | RTLD_NOLOAD);

	return handle && dlclose(handle) == 0;
}

static void loads_at_first_use(void **)
{
	pretend("skx");
	assert_int_equal(encode("cycles:u"), 0);
	assert_false(is_loaded());
	expect("INST_RETIRED:ANY_P", 0xc0, 0);
	assert_true(is_loaded());
}

static void count_one_name(const char *name, const char *kind, void *count)
{
	*(int *)count += strcmp(kind, "vendor") == 0 && strcmp(name, "INST_RETIRED:ANY_P") == 0;
}

static void is_listed_only_with_a_core_pmu(void **)
{
	int count = 0;

	pretend("skx");
	event_visit_names(&pmus, &tree, count_one_name, &count);
	assert_int_equal(count, 1);
	pmus.count = 0;
	event_visit_names(&pmus, &tree, count_one_name, &count);
	assert_int_equal(count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(encodes),
		TREE_TEST(explains_faults),
		TREE_TEST(is_unavailable_without_its_pmu),
		TREE_TEST(keeps_a_code_to_its_core_type),
		TREE_TEST(loads_at_first_use),
		TREE_TEST(is_listed_only_with_a_core_pmu),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
