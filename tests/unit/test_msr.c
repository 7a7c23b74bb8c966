#include "tests/unit/scratch_tree.h"

#include <linux/perf_event.h>

#include "collectors/counters/capacity.h"
#include "collectors/counters/msr.h"
#include "tests/unit/sim_msr.h"

#define OPEN(cpu, unit, ...)                                                                       \
	open_group(cpu, unit, (struct counter_request[]){ __VA_ARGS__ },                           \
		   ARRAY_SIZE(((struct counter_request[]){ __VA_ARGS__ })))
#define INSTRUCTIONS 0xc0
#define BRANCH_MISSES 0xc3

static const char *const cpuinfos[SIM_FAMILIES] = {
	[SIM_10H] = "vendor_id\t: AuthenticAMD\ncpu family\t: 16\nmodel\t: 9\nflags\t: fpu",
	[SIM_15H] =
		"vendor_id\t: AuthenticAMD\ncpu family\t: 21\nmodel\t: 1\nflags\t: perfctr_core",
	[SIM_ZEN] =
		"vendor_id\t: AuthenticAMD\ncpu family\t: 23\nmodel\t: 49\nflags\t: perfctr_core",
	[SIM_ZEN_V2] =
		"vendor_id\t: AuthenticAMD\ncpu family\t: 25\nmodel\t: 17\nflags\t: perfmon_v2",
	[SIM_INTEL] = "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t: 85\nflags\t: fpu",
};

static char pmu_names[][16] = { "cpu", "amd_l3", "amd_df", "amd_umc_0" };
static const struct pmu pmus[] = {
	[SIM_CORE] = { .name = pmu_names[0], .type = PERF_TYPE_RAW, .kind = PMU_CORE },
	[SIM_L3] = { .name = pmu_names[1], .type = 10, .kind = PMU_SHARED },
	[SIM_FABRIC] = { .name = pmu_names[2], .type = 11, .kind = PMU_SHARED },
	{ .name = pmu_names[3], .type = 12, .kind = PMU_SHARED },
};

static struct cpu_model model;
static struct pmu_registers register_sets[ARRAY_SIZE(pmus)];
static const struct backend *backend;
static uint64_t now;

/* Stands in for perf, with one group of one counter. */
static struct {
	struct counter_group base;
	bool open, on;
	uint64_t value;
} software;

static uint64_t fake_now(void)
{
	return now;
}

static int fake_open(const struct group_request *request, struct counter_group **group)
{
	assert_int_equal(request->count, 1);
	software.open = true;
	software.value = 0;
	*group = &software.base;
	return 0;
}

static int fake_switch_on(struct counter_group *group, bool on)
{
	(void)group;
	software.on = on;
	return 0;
}

static int fake_read(struct counter_group *group, struct group_reading *reading)
{
	(void)group;
	reading->values[0] = software.value;
	return 0;
}

static void fake_close(struct counter_group *group)
{
	(void)group;
	software.open = false;
}

static const struct backend fake_perf = { .get_time = fake_now,
					  .open = fake_open,
					  .set_enabled = fake_switch_on,
					  .read = fake_read,
					  .close = fake_close };

static void describe(enum sim_family family)
{
	sim_reset(family);
	software.base.backend = &fake_perf;
	tree_put("proc/cpuinfo", cpuinfos[family]);
	tree_put("sys/devices/system/cpu/online", "0-1");
	tree_put("proc/sys/kernel/nmi_watchdog", "0");
	tree_put("sys/kernel/security/lockdown", "[none] integrity confidentiality");
	tree_put("sys/module/msr/parameters/allow_writes", "default");
}

static void start(enum sim_family family)
{
	struct error error;

	describe(family);
	if (msr_backend_start(&backend, &fake_perf, &sim_access, &tree, &error) < 0)
		fail_msg("%s", error.message);
	assert_int_equal(sim_controls_digest(), 0);
	cpu_model_read(&model, &tree);
	for (size_t i = 0; i < ARRAY_SIZE(pmus); i++)
		pmu_registers_init(&register_sets[i], &pmus[i], &model);
}

static void stop(void)
{
	msr_backend_stop();
	cpu_model_clear(&model);
	assert_int_equal(sim_open_handles, 0);
}

static struct counter_request raw(size_t unit, uint64_t config, int slot)
{
	return (struct counter_request){ .code = { &pmus[unit], pmus[unit].type, { config } },
					 .slot = slot };
}

static struct counter_request offcore(uint64_t response, int slot)
{
	struct counter_request request = raw(SIM_CORE, 0x01b7, slot);

	request.code.config[1] = response;
	return request;
}

static struct counter_group *open_group(int cpu, size_t unit,
					const struct counter_request *counters, size_t count)
{
	struct counter_group *group = nullptr;

	assert_int_equal(backend->open(&(struct group_request){ cpu, &register_sets[unit], counters,
								count, nullptr },
				       &group),
			 0);
	return group;
}

static void rotation_index(struct counter_group *group, bool on)
{
	assert_int_equal(group->backend->set_enabled(group, on), 0);
}

/* Lets 1,000 ns pass, in which a core event happens in user mode on CPU 0. */
static void work(uint64_t event, uint64_t count)
{
	now += 1000;
	sim_happen(0, SIM_CORE, event, false, 0, count);
	software.value += software.on ? 7 : 0;
}

#define assert_reading(group, expected_enabled, expected_running, ...)                             \
	do {                                                                                       \
		const uint64_t values_[] = { __VA_ARGS__ };                                        \
		AUTO_FREE struct group_reading *reading_ = xcalloc(1, GROUP_READING_SIZE(8));      \
		assert_int_equal(backend->read(group, reading_), 0);                               \
		assert_int_equal(reading_->count, ARRAY_SIZE(values_));                            \
		assert_int_equal(reading_->enabled, expected_enabled);                             \
		assert_int_equal(reading_->running, expected_running);                             \
		for (size_t i_ = 0; i_ < ARRAY_SIZE(values_); i_++)                                \
			assert_int_equal(reading_->values[i_], values_[i_]);                       \
	} while (0)

static void counts_in_the_planned_slot_across_a_wrap(void **)
{
	for (enum sim_family family = 0; family < SIM_FAMILIES; family++) {
		struct counter_request generic = { .code = { &pmus[SIM_CORE],
							     PERF_TYPE_HARDWARE,
							     { PERF_COUNT_HW_INSTRUCTIONS } },
						   .exclude_kernel = true,
						   .slot = 2 };
		struct counter_group *group;

		start(family);
		/* The raw code asks for an interrupt, as those copied from other tools do. */
		group = OPEN(0, SIM_CORE, generic, raw(SIM_CORE, 0x5300c0, 1));
		work(INSTRUCTIONS, 9);
		rotation_index(group, true);
		assert_int_equal(*sim_register(0, sim_select(SIM_CORE, 2)), 0x4100c0);
		assert_int_equal(*sim_register(0, sim_select(SIM_CORE, 1)), 0x4300c0);
		work(INSTRUCTIONS, 5000);
		sim_happen(0, SIM_CORE, INSTRUCTIONS, true, 0, 30);
		sim_happen(1, SIM_CORE, INSTRUCTIONS, false, 0, 4);
		assert_reading(group, 1000, 1000, 5000, 5030);
		work(INSTRUCTIONS, 1);
		assert_reading(group, 2000, 2000, 5001, 5031);
		backend->close(group);
		assert_int_equal(sim_controls_digest(), 0);
		stop();
	}
}

static void groups_rotate_in_one_slot(void **)
{
	for (enum sim_family family = 0; family < SIM_FAMILIES; family++) {
		struct counter_group *groups[2];

		start(family);
		groups[0] = OPEN(0, SIM_CORE, raw(SIM_CORE, INSTRUCTIONS, 0));
		groups[1] = OPEN(0, SIM_CORE, raw(SIM_CORE, BRANCH_MISSES, 0));
		for (int i = 0; i < 5; i++) {
			rotation_index(groups[i % 2], true);
			work(INSTRUCTIONS, 400);
			work(BRANCH_MISSES, 3);
			rotation_index(groups[i % 2], false);
			assert_int_equal(sim_controls_digest(), 0);
		}
		assert_reading(groups[0], 6000, 6000, 1200);
		assert_reading(groups[1], 4000, 4000, 6);
		backend->close(groups[0]);
		backend->close(groups[1]);
		stop();
	}
}

static void check_theft(enum sim_family family, int slot)
{
	struct counter_request fault = { .code.type = PERF_TYPE_SOFTWARE, .slot = NO_SLOT };
	struct counter_group *group;

	start(family);
	group = OPEN(0, SIM_CORE, raw(SIM_CORE, INSTRUCTIONS, 0), fault,
		     raw(SIM_CORE, INSTRUCTIONS, slot));
	rotation_index(group, true);
	work(INSTRUCTIONS, 10);
	assert_reading(group, 1000, 1000, 10, 7, 10);
	sim_steal(0, slot);
	work(INSTRUCTIONS, 200);
	assert_reading(group, 2000, 1000, 10, 7, 10);
	assert_int_equal(*sim_register(0, sim_select(SIM_CORE, 0)), 0);
	work(INSTRUCTIONS, 200);
	sim_give_back(0, slot);
	assert_reading(group, 3000, 1000, 10, 7, 10);
	work(INSTRUCTIONS, 5);
	assert_reading(group, 4000, 2000, 15, 14, 15);

	/* A thief that came and went between two readings. */
	sim_steal(0, slot);
	work(INSTRUCTIONS, 200);
	sim_give_back(0, slot);
	assert_reading(group, 5000, 2000, 15, 14, 15);
	sim_steal(0, slot);
	backend->close(group);
	assert_false(software.open);
	stop();
}

static void a_stolen_span_is_not_counted(void **)
{
	for (enum sim_family family = 0; family < SIM_FAMILIES; family++)
		check_theft(family, 1);
	check_theft(SIM_INTEL, SIM_FIXED(0));
}

static void a_cleared_global_enable_is_noticed(void **)
{
	for (enum sim_family family = SIM_ZEN_V2; family <= SIM_INTEL; family++) {
		struct counter_group *group;

		start(family);
		*sim_register(0, sim_global_control()) = 0x9;
		group = OPEN(0, SIM_CORE, raw(SIM_CORE, INSTRUCTIONS, 0),
			     raw(SIM_CORE, INSTRUCTIONS, 1));
		rotation_index(group, true);
		rotation_index(group, false);
		assert_int_equal(*sim_register(0, sim_global_control()), 0x9);
		rotation_index(group, true);
		*sim_register(0, sim_global_control()) = 0;
		work(INSTRUCTIONS, 10);
		assert_reading(group, 1000, 0, 0, 0);
		work(INSTRUCTIONS, 10);
		assert_reading(group, 2000, 1000, 10, 10);
		backend->close(group);
		stop();
	}
}

static void capacity_comes_from_a_survey_that_writes_nothing(void **)
{
	static const uint64_t all[SIM_FAMILIES] = { 0xf, 0x3f, 0x3f, 0x3f, 0x70000000f };

	for (enum sim_family family = 0; family < SIM_FAMILIES; family++) {
		AUTO(capacity_clear) struct capacity capacity = {};
		struct event_code code = raw(SIM_CORE, INSTRUCTIONS, 0).code;
		struct slot_supply supply;

		start(family);
		sim_writes = 0;
		sim_steal(0, 1);
		/* What the watchdog leaves when it is turned off is no user. */
		*sim_register(0, sim_select(SIM_CORE, 2)) = 0x13003c;
		supply =
			capacity_get_supply(&capacity, backend, &register_sets[SIM_CORE], 0, &code);
		assert_int_equal(supply.all, all[family]);
		assert_int_equal(supply.free, all[family] & ~UINT64_C(2));
		assert_int_equal(
			capacity_get_supply(&capacity, backend, &register_sets[SIM_CORE], 1, &code)
				.free,
			all[family]);
		assert_int_equal(sim_writes, 0);
		stop();
	}
}

static void fixed_counters_share_their_control(void **)
{
	struct counter_request user = raw(SIM_CORE, INSTRUCTIONS, SIM_FIXED(0));
	struct counter_group *group;

	start(SIM_INTEL);
	sim_steal(0, SIM_FIXED(1));
	user.exclude_kernel = true;
	group = OPEN(0, SIM_CORE, user, raw(SIM_CORE, 0x300, SIM_FIXED(2)));
	rotation_index(group, true);
	assert_int_equal(*sim_register(0, SIM_FIXED_CONTROL), 0x3b2);
	work(INSTRUCTIONS, 700);
	work(0x300, 900);
	assert_reading(group, 2000, 2000, 700, 900);
	/* In a minute, 40 bits may have gone round. */
	now += 60000000000;
	assert_reading(group, 60000002000, 2000, 700, 900);
	backend->close(group);
	assert_int_equal(*sim_register(0, SIM_FIXED_CONTROL), 0x0b0);
	stop();
}

static void offcore_registers_are_shared_by_value(void **)
{
	struct counter_group *group, *third;

	start(SIM_INTEL);
	group = OPEN(0, SIM_CORE, offcore(0x11, 0), offcore(0x22, 1), offcore(0x11, 2));
	third = OPEN(0, SIM_CORE, offcore(0x33, 3));
	rotation_index(group, true);
	rotation_index(third, true);
	now += 1000;
	for (uint64_t response = 0x11; response <= 0x33; response += 0x11)
		sim_happen(0, SIM_CORE, 0, false, response, response);
	assert_reading(group, 1000, 1000, 0x11, 0x22, 0x11);
	assert_reading(third, 1000, 0, 0);
	backend->close(third);
	rotation_index(group, false);
	assert_int_equal(sim_controls_digest(), 0);

	rotation_index(group, true);
	*sim_register(0, 0x1a7) = 0x44;
	now += 1000;
	rotation_index(group, false);
	assert_reading(group, 2000, 1000, 0x11, 0x22, 0x11);
	assert_int_equal(*sim_register(0, 0x1a7), 0x44);
	backend->close(group);
	stop();
}

static void zen_counts_flops_cache_and_fabric(void **)
{
	for (enum sim_family family = SIM_ZEN; family <= SIM_ZEN_V2; family++) {
		uint64_t traffic = family == SIM_ZEN ? 0x100003807 : 0x100700fe1f;
		struct counter_group *groups[3];

		start(family);
		groups[0] = OPEN(0, SIM_CORE, raw(SIM_CORE, 0xff03, 2));
		groups[1] = OPEN(0, SIM_L3, raw(SIM_L3, 0xff04, 5));
		groups[2] = OPEN(0, SIM_FABRIC, raw(SIM_FABRIC, traffic, 3));
		for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
			rotation_index(groups[i], true);
		work(0xff03, 640);
		sim_happen(1, SIM_L3, 0xff04, false, 0, 500);
		sim_happen(1, SIM_FABRIC, traffic, false, 0, 300);
		assert_reading(groups[0], 1000, 1000, 640);
		assert_reading(groups[1], 1000, 1000, 500);
		assert_reading(groups[2], 1000, 1000, 300);
		for (size_t i = 0; i < ARRAY_SIZE(groups); i++)
			backend->close(groups[i]);
		assert_int_equal(sim_controls_digest(), 0);
		stop();
	}
}

static void what_an_offline_cpu_held_is_released_later(void **)
{
	AUTO_FREE struct group_reading *reading = xcalloc(1, GROUP_READING_SIZE(1));
	struct counter_group *core, *cache;
	struct slot_survey survey;

	start(SIM_ZEN_V2);
	core = OPEN(1, SIM_CORE, raw(SIM_CORE, INSTRUCTIONS, 0));
	cache = OPEN(1, SIM_L3, raw(SIM_L3, 0xff04, 0));
	rotation_index(core, true);
	rotation_index(cache, true);
	sim_faults.offline[1] = true;
	assert_int_equal(backend->read(core, reading), -ENODEV);
	assert_int_equal(backend->survey(&register_sets[SIM_L3], 0, &survey), 0);
	assert_int_equal(survey.free, 0x3f);
	assert_int_equal(backend->read(cache, reading), -ENODEV);
	backend->close(core);
	backend->close(cache);
	sim_faults.offline[1] = false;
	assert_int_not_equal(sim_controls_digest(), 0);
	stop();
	assert_int_equal(sim_controls_digest(), 0);
}

static int probe(size_t unit, struct counter_request counter)
{
	struct counter_group *group;
	int r = backend->open(
		&(struct group_request){ 0, &register_sets[unit], &counter, 1, nullptr }, &group);

	if (r == 0)
		group->backend->close(group);
	return r;
}

static void a_probe_touches_nothing(void **)
{
	struct counter_request cache = {
		.code = { &pmus[SIM_CORE], PERF_TYPE_HW_CACHE, { PERF_COUNT_HW_CACHE_LL } },
		.slot = NO_SLOT
	};

	start(SIM_INTEL);
	sim_accesses = 0;
	assert_int_equal(probe(SIM_CORE, raw(SIM_CORE, INSTRUCTIONS, NO_SLOT)), 0);
	assert_int_equal(probe(SIM_CORE, cache), -ENOENT);
	/* Load latency, and a top-down metric. */
	assert_int_equal(probe(SIM_CORE, raw(SIM_CORE, 0x01cd, NO_SLOT)), -EOPNOTSUPP);
	assert_int_equal(probe(SIM_CORE, raw(SIM_CORE, 0x8000, NO_SLOT)), -EOPNOTSUPP);
	assert_int_equal(sim_accesses, 0);
	stop();
}

static void a_pmu_without_known_registers_goes_to_perf(void **)
{
	struct slot_survey survey;

	start(SIM_ZEN_V2);
	assert_ptr_equal(OPEN(0, 3, raw(3, 0x0a, 0)), &software.base);
	assert_int_equal(backend->survey(&register_sets[3], 0, &survey), -EOPNOTSUPP);
	stop();
}

static void assert_refused(const char *cause, const char *fix)
{
	struct error error;

	assert_true(msr_backend_start(&backend, &fake_perf, &sim_access, &tree, &error) < 0);
	assert_contains(error.message, cause);
	assert_contains(error.message, fix);
	assert_int_equal(sim_open_handles, 0);
}

static void refusals_give_the_cause_and_the_fix(void **)
{
	static const char *const files[][4] = {
		{ "proc/sys/kernel/nmi_watchdog", "1", "NMI watchdog", "kernel.nmi_watchdog=0" },
		{ "sys/kernel/security/lockdown", "none [integrity] confidentiality", "lockdown",
		  "Secure Boot" },
		{ "sys/module/msr/parameters/allow_writes", "off", "allow_writes=off", "'on'" },
		{ "proc/cpuinfo", "CPU implementer\t: 0x41\nCPU part\t: 0xd0c", "x86", "perf" },
		{ "proc/cpuinfo", "vendor_id\t: CentaurHauls\ncpu family\t: 7", "x86", "perf" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		describe(SIM_INTEL);
		tree_put(files[i][0], files[i][1]);
		assert_refused(files[i][2], files[i][3]);
		assert_int_equal(sim_accesses, 0);
	}
	describe(SIM_ZEN);
	sim_faults = (struct sim_faults){ .open_error = -ENODEV };
	assert_refused("no /dev/cpu/0/msr", "modprobe msr");
	sim_faults = (struct sim_faults){ .open_error = -EPERM };
	assert_refused("CAP_SYS_RAWIO", "run as root");
	sim_faults = (struct sim_faults){ .write_error = -EPERM };
	assert_refused("forbids MSR writes", "allow_writes");
	sim_faults = (struct sim_faults){ .reads_zero = true };
	assert_refused("read back zero", "--backend perf");
	describe(SIM_10H);
	for (int slot = 0; slot < 4; slot++)
		sim_steal(0, slot);
	assert_refused("in use", "killed miniprofd");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		TREE_TEST(counts_in_the_planned_slot_across_a_wrap),
		TREE_TEST(groups_rotate_in_one_slot),
		TREE_TEST(a_stolen_span_is_not_counted),
		TREE_TEST(a_cleared_global_enable_is_noticed),
		TREE_TEST(capacity_comes_from_a_survey_that_writes_nothing),
		TREE_TEST(fixed_counters_share_their_control),
		TREE_TEST(offcore_registers_are_shared_by_value),
		TREE_TEST(zen_counts_flops_cache_and_fabric),
		TREE_TEST(what_an_offline_cpu_held_is_released_later),
		TREE_TEST(a_probe_touches_nothing),
		TREE_TEST(a_pmu_without_known_registers_goes_to_perf),
		TREE_TEST(refusals_give_the_cause_and_the_fix),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
