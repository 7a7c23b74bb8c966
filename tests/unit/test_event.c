#include "collectors/pmu/event.h"
#include "tests/unit/scratch_tree.h"

#define TRACING "sys/kernel/tracing/events/"

static struct pmu_list pmus;
static struct event_encoding encoding;
static struct error error;

static void put(const char *pmu, const char *file, const char *text)
{
	AUTO_FREE char *path = xasprintf(PMU_DIRECTORY "/%s/%s", pmu, file);

	tree_put(path, text);
}

static void put_core(const char *pmu, const char *type, const char *cpus)
{
	put(pmu, "type", type);
	if (cpus)
		put(pmu, "cpus", cpus);
	put(pmu, "format/event", "config:0-7,32-35");
	put(pmu, "format/umask", "config:8-15");
	put(pmu, "format/edge", "config:18");
	put(pmu, "format/ldlat", "config1:0-15");
}

static void put_box(const char *pmu, const char *type)
{
	put(pmu, "type", type);
	put(pmu, "cpumask", "0");
	put(pmu, "format/event", "config:0-7");
	put(pmu, "events/clockticks", "event=0xff");
}

static void load(void)
{
	AUTO(topology_clear) struct topology topology = {};

	tree_put("sys/devices/system/cpu/online", "0-3");
	assert_int_equal(topology_read(&topology, &tree, &error), 0);
	pmu_list_clear(&pmus);
	pmu_list_read(&pmus, &tree, &topology);
}

static int encode(const char *spelling)
{
	load();
	event_encoding_clear(&encoding);
	return event_encode(&encoding, spelling, &pmus, &tree, &error);
}

static void expect_codes(const char *spelling, size_t count)
{
	if (encode(spelling) < 0 || encoding.unavailable)
		fail_msg("%s: %s", spelling, encoding.unavailable ?: error.message);
	assert_int_equal(encoding.code_count, count);
}

static void assert_code(size_t index, uint32_t type, uint64_t config)
{
	assert_int_equal(encoding.codes[index].type, type);
	assert_int_equal(encoding.codes[index].config[0], config);
}

static void expect(const char *spelling, uint32_t type, uint64_t config)
{
	expect_codes(spelling, 1);
	assert_code(0, type, config);
}

static void expect_error(const char *spelling, const char *part)
{
	if (encode(spelling) >= 0)
		fail_msg("%s was accepted", spelling);
	assert_contains(error.message, part);
}

static void expect_unavailable(const char *spelling, const char *part)
{
	assert_int_equal(encode(spelling), 0);
	assert_int_equal(encoding.code_count, 0);
	assert_contains(encoding.unavailable, part);
}

/* The numbers are those of perf_event_open(2). */
static void generic_names(void **)
{
	put_core("cpu", "4", nullptr);
	expect("cs", 1, 3);
	assert_null(encoding.codes[0].pmu);
	assert_null(encoding.unit);
	expect(" Page-Faults ", 1, 2);
	expect("cpu-clock", 1, 0);
	assert_string_equal(encoding.unit, "ns");
	expect("CYCLES", 0, 0);
	assert_string_equal(encoding.codes[0].pmu->name, "cpu");
	expect("branch-misses", 0, 5);
	expect("idle-cycles-backend", 0, 8);
	expect("L1-dcache-loads", 3, 0);
	expect("llc-store-misses", 3, 0x10102);
	expect("branch-load-misses", 3, 0x10005);
	expect("l1-i-speculative-read-miss", 3, 0x10201);
	expect("node-prefetches", 3, 0x206);
	expect("r01d3", 4, 0x1d3);
	expect_error("iTLB-stores", "unknown event");
	expect_error("cycles-", "did you mean 'cycles'");
	expect_error("r10000000000000000", "unknown event");
}

static void modifiers(void **)
{
	put_core("cpu", "4", nullptr);
	expect("cycles:u", 0, 0);
	assert_true(encoding.exclude_kernel && !encoding.exclude_user);
	expect("cpu/event=1/k", 4, 1);
	assert_true(!encoding.exclude_kernel && encoding.exclude_user);
	expect("cpu/event=1/:u", 4, 1);
	assert_true(encoding.exclude_kernel);
	expect("cycles:uk", 0, 0);
	assert_false(encoding.exclude_kernel || encoding.exclude_user);
	expect_error("cycles:pp", "modifier 'pp'");
	expect_error("cycles:user", "modifier 'user'");
	expect_error("cycles:", "modifier");
	expect_error("cylces:u", "did you mean 'cycles'");
}

static void terms(void **)
{
	put_core("cpu", "4", nullptr);
	expect("cpu/event=0x1c0/", 4, 0x1000000c0);
	expect("cpu/ Event = 010, umask=0x2,edge,name='a,b/c'/", 4, 0x4020a);
	expect("cpu/umask=1,config=0xffff,ldlat=3,config2=0xffffffffffffffff/", 4, 0x1ff);
	assert_int_equal(encoding.codes[0].config[1], 3);
	assert_int_equal(encoding.codes[0].config[2], UINT64_MAX);
	expect("cpu/r1a8,edge/", 4, 0x401a8);
	expect("cpu/instructions/", 0, 1);
	expect_error("cpu/event=0x1000/", "12-bit");
	expect_error("cpu/config=0x10000000000000000/", "64 bits");
	expect_error("cpu/event=-1/", "needs a number");
	expect_error("cpu/event=0x/", "needs a number");
	expect_error("cpu/event=1,event=2/", "twice");
	expect_error("cpu/umsk=1/", "did you mean 'umask'");
	expect_error("cpv/event=1/", "did you mean 'cpu'");
	expect_error("cpu/event=1", "closing '/'");
	expect_error("cpu/name=x/", "no event");
	expect_error("cpu/cycles,edge/", "takes no terms");
	put("cpu", "format/filter", "config3:0-63");
	expect_unavailable("cpu/filter=1/", "config3");
}

static void aliases(void **)
{
	put_core("cpu", "4", nullptr);
	put("cpu", "events/mem-loads", "event=0xcd,umask=0x1,ldlat=3");
	put("cpu", "events/open", "event=5,umask=?");
	put("msr", "type", "9");
	put("msr", "format/event", "config:0-63");
	put("msr", "events/tsc", "event=0x00");
	put("msr", "events/margin", "event=7");
	put("msr", "events/margin.snapshot", "1");
	expect("MEM-LOADS:u", 4, 0x1cd);
	assert_int_equal(encoding.codes[0].config[1], 3);
	expect("cpu/ldlat=4,mem-loads/", 4, 0x1cd);
	assert_int_equal(encoding.codes[0].config[1], 4);
	expect("cpu/open,umask=2/", 4, 0x205);
	expect("tsc", 9, 0);
	assert_null(encoding.codes[0].pmu);
	expect_error("open", "umask=NUMBER");
	expect_error("cpu/mem-loads,open/", "two events");
	expect_error("mem-lods", "did you mean 'mem-loads'");
	expect_error("msr/tcs/", "did you mean 'tsc'");
	expect_error("msr/margin.snapshot/", "unknown");
	expect_unavailable("msr/margin/", "gauge");
}

static void uncore_boxes(void **)
{
	put_box("uncore_imc_2", "22");
	put_box("uncore_imc_10", "30");
	put_box("uncore_imc_free_running_0", "40");
	expect_codes("uncore_imc/event=4/", 2);
	assert_code(0, 22, 4);
	assert_code(1, 30, 4);
	expect_codes("imc/clockticks/", 2);
	expect("uncore_imc_10/clockticks/", 30, 0xff);
	expect("imc_free_running/clockticks/", 40, 0xff);
	expect_error("clockticks", "uncore_imc/clockticks/");
	expect_error("uncore_icm/event=1/", "did you mean 'uncore_imc'");

	put("uncore_imc_2", "events/cas", "event=4");
	put("uncore_imc_2", "events/cas.scale", "6.103515625e-5");
	put("uncore_imc_2", "events/cas.unit", "MiB");
	expect("cas", 22, 4);
	assert_true(encoding.scale == 64.0 / 1048576);
	assert_string_equal(encoding.unit, "MiB");
	put("uncore_imc_10", "events/cas", "event=4");
	expect_unavailable("cas", "another unit");
}

static void hybrid_x86(void **)
{
	put_core("cpu_atom", "10", "2-3");
	put_core("cpu_core", "4", "0-1");
	put("cpu_core", "events/slots", "event=0,umask=4");
	expect_codes("instructions", 2);
	assert_code(0, 0, 0xa00000001);
	assert_code(1, 0, 0x400000001);
	expect_codes("r3c", 2);
	assert_code(0, 10, 0x3c);
	expect_codes("cpu/event=0x3c/", 2);
	assert_code(0, 10, 0x3c);
	expect("cpu_atom/cycles/", 0, 0xa00000000);
	expect("slots", 4, 0x400);
}

static void arm_with_two_core_types(void **)
{
	put_core("armv8_cortex_a53", "8", "0-1");
	put_core("armv8_cortex_a72", "9", "2-3");
	expect_codes("instructions", 2);
	assert_code(0, 0, 1);
	assert_code(1, 0, 1);
	assert_ids(&encoding.codes[1].pmu->cpus, "2-3");
}

static void no_core_pmu(void **)
{
	put("software", "type", "1");
	expect("faults", 1, 2);
	expect_unavailable("cycles", "no hardware PMU");
	expect_unavailable("LLC-loads", "no hardware PMU");
	expect_unavailable("r76", "no hardware PMU");
	expect_unavailable("cpu/event=0x76/", "no hardware PMU");
	expect_error("cpu/event=zz/", "needs a number");
	expect_error("instrctions", "did you mean 'instructions'");
}

static void recording_without_pmu_directory(void **)
{
	tree_put("proc/cpuinfo", "vendor_id\t: AuthenticAMD");
	expect_unavailable("cpu/event=0x1c0,umask=2/", "no hardware PMU");
}

static void tracepoints(void **)
{
	expect_unavailable("sched:sched_switch", "mount -t tracefs");
	tree_put("sys/kernel/debug/tracing/events/sched/sched_switch/id", "7");
	expect("sched:sched_switch", 2, 7);
	tree_put(TRACING "sched/sched_switch/id", "316");
	tree_put(TRACING "sched/enable", "0");
	expect("sched:sched_switch:k", 2, 316);
	assert_true(encoding.exclude_user);
	expect_error("shed:sched_swich", "did you mean 'sched:sched_switch'");
	expect_error("sched:enable", "unknown tracepoint");
	expect_error("sched:*", "wildcard");
}

static void unreadable_tracefs(void **)
{
	uid_t self = geteuid();
	int r;

	tree_put(TRACING "sched/sched_switch/id", "316");
	load();
	event_encoding_clear(&encoding);
	assert_int_equal(fchmodat(tree.fd, "sys/kernel/tracing", 0, 0), 0);
	/* Root reads whatever the mode. */
	if (self == 0 && seteuid(65534) < 0) {
		print_message("root cannot become another user here\n");
		skip();
	}
	r = event_encode(&encoding, "sched:sched_switch", &pmus, &tree, &error);
	assert_int_equal(seteuid(self), 0);
	assert_int_equal(fchmodat(tree.fd, "sys/kernel/tracing", 0755, 0), 0);
	assert_int_equal(r, 0);
	assert_contains(encoding.unavailable, "CAP_DAC_READ_SEARCH");
}

static void names_stay_inside_their_directory(void **)
{
	put_core("cpu", "4", nullptr);
	expect_error("..:sched_switch", "not a name");
	expect_error("sched:..", "not a name");
	expect_error("../cpu/", "not a name");
	expect_error("cpu/../type/", "not a name");
	expect_error("cpu/format/event=1/", "not a name");
	expect_error("/cpu/", "missing");
	expect_error("", "missing");
}

static void record_name(const char *name, const char *kind, void *stream)
{
	AUTO(event_encoding_clear) struct event_encoding listed = {};

	assert_int_equal(event_encode(&listed, name, &pmus, &tree, &error), 0);
	assert_true(listed.code_count > 0);
	fprintf(stream, "%s=%s ", name, kind);
}

static char *listed_names(void)
{
	char *text = nullptr;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	load();
	event_visit_names(&pmus, &tree, record_name, stream);
	fclose(stream);
	return text;
}

static void every_listed_name_encodes(void **)
{
	AUTO_FREE char *without_core = nullptr;
	AUTO_FREE char *with_core = nullptr;

	put_box("uncore_imc_0", "20");
	put_box("uncore_imc_1", "21");
	put("uncore_imc_0", "events/clockticks.per-pkg", "1");
	tree_put(TRACING "sched/sched_switch/id", "316");
	tree_put(TRACING "sched/enable", "0");
	without_core = listed_names();
	assert_contains(without_core,
			"software uncore_imc/clockticks/=pmu sched:sched_switch=tracepoint");
	put_core("cpu", "4", nullptr);
	with_core = listed_names();
	assert_contains(with_core, " cycles=hardware");
	assert_contains(with_core, " LLC-load-misses=cache");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(generic_names),
		TREE_TEST(modifiers),
		TREE_TEST(terms),
		TREE_TEST(aliases),
		TREE_TEST(uncore_boxes),
		TREE_TEST(hybrid_x86),
		TREE_TEST(arm_with_two_core_types),
		TREE_TEST(no_core_pmu),
		TREE_TEST(recording_without_pmu_directory),
		TREE_TEST(tracepoints),
		TREE_TEST(unreadable_tracefs),
		TREE_TEST(names_stay_inside_their_directory),
		TREE_TEST(every_listed_name_encodes),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
