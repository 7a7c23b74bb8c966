/* The expected slots and addresses are those of Linux 6.12's arch/x86/events. */
#include <linux/perf_event.h>

#include "collectors/counters/counter_scheduler.h"
#include "collectors/pmu/event_generic.h"
#include "collectors/pmu/pmu_registers.h"
#include "tests/unit/scratch_tree.h"

#define FIXED(index) SLOT_BIT(FIRST_FIXED_SLOT + (index))

static struct cpu_model model;
static struct pmu pmu;
static struct pmu_registers registers;

static void use(const char *name, enum pmu_kind kind)
{
	pmu = (struct pmu){ .name = (char *)name, .type = kind == PMU_CORE ? 4 : 20, .kind = kind };
	pmu_registers_init(&registers, &pmu, &model);
}

static void use_amd(unsigned family, const char *flags)
{
	model = (struct cpu_model){ CPU_VENDOR_AMD, family, .flags = (char *)flags };
	use("cpu", PMU_CORE);
}

static void use_intel(unsigned number, const char *name)
{
	model = (struct cpu_model){ .vendor = CPU_VENDOR_INTEL, .family = 6, .model = number };
	use(name, PMU_CORE);
}

static struct event_code raw(uint64_t config, uint64_t config1)
{
	return (struct event_code){ &pmu, pmu.type, { config, config1 } };
}

static struct event_code named(const char *name)
{
	struct event_code event;

	assert_true(generic_event_find(&event, name));
	return generic_event_make_code(event, &pmu);
}

static struct event_constraint constraint(struct event_code code)
{
	return pmu_registers_get_constraint(&registers, &code);
}

static uint64_t slots(struct event_code code)
{
	return constraint(code).slots & registers.slots;
}

static bool fit(const struct event_code *codes, size_t count, uint64_t usable)
{
	struct reservation reservations[SLOT_COUNT], *pointers[SLOT_COUNT];

	for (size_t i = 0; i < count; i++) {
		reservations[i] = (struct reservation){ .constraint = constraint(codes[i]) };
		pointers[i] = &reservations[i];
	}
	return counter_scheduler_assign_slots((struct reservation_list){ pointers, count }, usable);
}

static void expect_registers(int slot, uint32_t select, uint32_t counter)
{
	struct msr_pair pair;

	assert_true(pmu_registers_get_addresses(&registers, slot, &pair));
	assert_int_equal(pair.select, select);
	assert_int_equal(pair.counter, counter);
}

static void expect_slots(const uint64_t (*rows)[2], size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (slots(raw(rows[i][0], 0)) != rows[i][1])
			fail_msg("wrong slots for 0x%llx", (unsigned long long)rows[i][0]);
}

#define EXPECT_SLOTS(...)                                                                          \
	expect_slots((const uint64_t[][2]){ __VA_ARGS__ },                                         \
		     ARRAY_SIZE(((const uint64_t[][2]){ __VA_ARGS__ })))

/* The probe events must fill all slots, and a general one must fit no fixed slot. */
static void expect_probe_events(struct event_code requested)
{
	struct event_code probe_events[SLOT_COUNT];
	size_t count = 0;

	for (int slot = 0; slot < SLOT_COUNT; slot++) {
		if (!(registers.slots & SLOT_BIT(slot)))
			continue;
		assert_true(pmu_registers_get_probe_event(&registers, slot, &requested,
							  &probe_events[count]));
		assert_int_equal(slots(probe_events[count++]) & ~GENERAL_SLOTS,
				 SLOT_BIT(slot) & ~GENERAL_SLOTS);
	}
	assert_true(fit(probe_events, count, registers.slots));
	assert_false(pmu_registers_get_probe_event(&registers, 40, &requested, probe_events));
}

static void amd_10h(void **)
{
	struct event_code dram, cycles, node_loads;

	use_amd(0x10, "fpu");
	dram = raw(0x1000007e0, 0);
	cycles = named("cycles");
	node_loads = named("node-loads");
	assert_int_equal(slots(dram), 0xf);
	expect_registers(3, 0xc0010003, 0xc0010007);
	assert_true(pmu_registers_is_node_wide(&registers, &dram) &&
		    pmu_registers_is_node_wide(&registers, &node_loads));
	assert_false(pmu_registers_is_node_wide(&registers, &cycles));
	assert_int_equal(pmu_registers_exclude_watchdog(&registers, 0xf), 0x7);
	use_amd(0x17, "perfctr_core");
	assert_false(pmu_registers_is_node_wide(&registers, &dram));
}

static void amd_15h(void **)
{
	use_amd(0x15, "perfctr_core");
	EXPECT_SLOTS({ 0x0f00, 0x38 }, { 0x1100, 0x08 }, { 0x0104, 0x38 }, { 0x0304, 0x08 },
		     { 0x03, 0x08 }, { 0x0b, 0x08 }, { 0x0d, 0x08 }, { 0x1f, 0x38 }, { 0x22, 0x3f },
		     { 0x23, 0x07 }, { 0x2d, 0x08 }, { 0x2e, 0x09 }, { 0x0131, 0x07 },
		     { 0x0331, 0 }, { 0x43, 0x07 }, { 0x44, 0x3f }, { 0x45, 0x07 }, { 0x46, 0x07 },
		     { 0x54, 0x07 }, { 0x55, 0x07 }, { 0x76, 0x07 }, { 0x8f, 0x01 }, { 0xa0, 0 },
		     { 0xbf, 0 }, { 0xc0, 0x3f }, { 0xda, 0x07 }, { 0xdb, 0x3f }, { 0xdf, 0x3f },
		     { 0xe0, 0 }, { 0x100000003, 0x38 }, { 0x100000087, 0x01 },
		     { 0x100000088, 0x01 }, { 0x100000089, 0x07 }, { 0x1000000c0, 0x38 },
		     { 0x1000000d0, 0x07 }, { 0x1000000d6, 0x3f }, { 0x1000000d8, 0x3f },
		     { 0x1000000df, 0x07 });
	assert_int_equal(slots(named("cycles")), 0x07);
	assert_int_equal(pmu_registers_exclude_watchdog(&registers, 0x3f), 0x3b);
	expect_registers(5, 0xc001020a, 0xc001020b);
	expect_probe_events(raw(0x8f, 0));
}

static void reroutes_to_the_northbridge(void **)
{
	struct pmu northbridge = { .name = (char *)"amd_nb", .type = 9, .kind = PMU_SHARED };
	struct pmu_list pmus = { &northbridge, 1 };
	struct event_code code;
	struct event_encoding encoding = { .codes = &code, .code_count = 1 };

	use_amd(0x17, nullptr);
	code = raw(0x100533fe0, 0);
	pmu_registers_reroute_event(&encoding, &pmus, &model);
	assert_ptr_equal(code.pmu, &pmu);
	use_amd(0x15, nullptr);
	pmu_registers_reroute_event(&encoding, &pmus, &model);
	assert_ptr_equal(code.pmu, &northbridge);
	assert_int_equal(code.type, 9);
	assert_int_equal(code.config[0], 0x100003fe0);

	code = raw(0xe0, 0);
	pmus.count = 0;
	pmu_registers_reroute_event(&encoding, &pmus, &model);
	assert_int_equal(encoding.code_count, 0);
	assert_contains(encoding.unavailable, "amd_nb");
	free(encoding.unavailable);
}

static void zen(void **)
{
	struct event_code misses;
	uint64_t config;

	use_amd(0x19, "perfctr_core perfmon_v2");
	assert_true(constraint(raw(0xff03, 0)).paired);
	assert_false(constraint(raw(0x100000003, 0)).paired ||
		     constraint(named("cache-misses")).paired);
	misses = named("cache-misses");
	assert_true(pmu_registers_get_native_config(&registers, &misses, &config));
	assert_int_equal(config, 0x0964);
	use("amd_df", PMU_SHARED);
	assert_int_equal(registers.slots, 0xffff);
	expect_registers(1, 0xc0010242, 0xc0010243);
	use("amd_l3", PMU_SHARED);
	expect_registers(5, 0xc001023a, 0xc001023b);
	assert_int_equal(pmu_registers_exclude_watchdog(&registers, 0x3f), 0x3f);
	use("amd_umc_11", PMU_SHARED);
	assert_int_equal(registers.kind, REGISTERS_AMD_UMC);
	use_amd(0x19, "hypervisor");
	expect_registers(0, 0xc0010000, 0xc0010004);
}

static void intel_constraints(void **)
{
	use_intel(0x55, "cpu");
	assert_int_equal(slots(named("cycles")), 0xf | FIXED(1));
	assert_int_equal(slots(named("ref-cycles")), FIXED(2));
	EXPECT_SLOTS({ 0x5300c0, 0xf | FIXED(0) }, { 0x10000c0, 0xf }, { 0x01c0, 0x2 });
	assert_int_equal(pmu_registers_exclude_watchdog(&registers, registers.slots),
			 0xf | FIXED(0) | FIXED(2));
	expect_registers(3, 0x189, 0xc4);
	expect_registers(34, 0x38d, 0x30b);
	use_intel(0x6a, "cpu");
	EXPECT_SLOTS({ 0x02d3, 0xf }, { 0x14a3, 0xff }, { 0x0ca3, 0xf }, { 0x010e, 0xff });
	use_intel(0x8f, "cpu");
	EXPECT_SLOTS({ 0x02d3, 0xf }, { 0x412e, 0xff }, { 0x0148, 0xf }, { 0x04a4, 0x1 },
		     { 0x00c5, 0xff }, { 0x0400, FIXED(3) });
	assert_int_equal(slots(named("L1-dcache-load-misses")), 0xf);
	expect_probe_events(named("cycles"));
}

static void intel_extra_registers(void **)
{
	struct event_code retiring, leader;

	use_intel(0x8f, "cpu");
	assert_true(
		fit((struct event_code[]){ raw(0x12a, 1), raw(0x12b, 2), raw(0x12a, 2) }, 3, 0xff));
	assert_false(
		fit((struct event_code[]){ raw(0x12a, 1), raw(0x12b, 2), raw(0x12a, 3) }, 3, 0xff));
	assert_false(fit((struct event_code[]){ named("node-loads"), named("node-load-misses"),
						named("LLC-loads") },
			 3, 0xff));
	assert_int_equal(constraint(raw(0x01cd, 3)).extra, EXTRA_LOAD_LATENCY);
	assert_int_equal(constraint(raw(0x01c6, 0x11)).extra, EXTRA_FRONT_END);
	retiring = raw(0x8000, 0);
	assert_true(constraint(retiring).needs_no_slot);
	assert_true(pmu_registers_get_leader(&registers, &retiring, &leader));
	assert_int_equal(leader.config[0], 0x0400);
	assert_false(pmu_registers_get_leader(&registers, &leader, &retiring));
}

static void intel_hybrid(void **)
{
	use_intel(0xb7, "cpu_core");
	assert_int_equal(slots(named("instructions")), 0xff | FIXED(0));
	use_intel(0xb7, "cpu_atom");
	assert_int_equal(slots(raw(0x02d1, 0)), 0x3f);
	assert_int_equal(constraint(raw(0x02b7, 1)).extra, EXTRA_OFFCORE);
	use_intel(0xbd, "cpu_core");
	expect_registers(9, 0x1925, 0x1924);
	expect_registers(33, 0x38d, 0x1984);
}

static void intel_uncore(void **)
{
	use_intel(0x55, "cpu");
	use("uncore_imc_3", PMU_SHARED);
	EXPECT_SLOTS({ 0x0304, 0xf }, { 0xff, FIXED(0) });
	expect_probe_events(raw(0xff, 0));
	use("uncore_cha_12", PMU_SHARED);
	EXPECT_SLOTS({ 0x2136, 0x1 }, { 0x0150, 0xf });
	expect_probe_events(raw(0x2136, 0));
	use("uncore_iio_free_running_0", PMU_SHARED);
	assert_true(constraint(raw(0x10ff, 0)).needs_no_slot);
	use("power", PMU_SHARED);
	assert_true(constraint(raw(2, 0)).needs_no_slot);
}

static void arm(void **)
{
	model = (struct cpu_model){ .vendor = CPU_VENDOR_ARM };
	use("armv8_pmuv3_0", PMU_CORE);
	assert_int_equal(slots(named("cycles")), 0x3f | FIXED(0));
	assert_int_equal(slots(named("instructions")), 0x3f);
	assert_true(constraint(raw(0x08, 1)).paired);
	assert_int_equal(pmu_registers_exclude_watchdog(&registers, registers.slots), 0x3f);
	expect_probe_events(named("cycles"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(amd_10h),
		cmocka_unit_test(amd_15h),
		cmocka_unit_test(reroutes_to_the_northbridge),
		cmocka_unit_test(zen),
		cmocka_unit_test(intel_constraints),
		cmocka_unit_test(intel_extra_registers),
		cmocka_unit_test(intel_hybrid),
		cmocka_unit_test(intel_uncore),
		cmocka_unit_test(arm),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
