#include <linux/perf_event.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>

#include <cmocka.h>

#include "collectors/counters/placement.h"

enum kind { CORE, BOX, SOFTWARE };
enum { CPUS = 4, MOST_EVENTS = 8 };

/* Each PMU has two counters. The box is read on CPUs 0 and 2. Events are named a, b, c... */
static struct {
	struct idset online;
	struct pmu pmus[SOFTWARE];
	uint64_t usable[SOFTWARE][CPUS];
	struct placement_pmu register_sets[SOFTWARE];
	struct event_code codes[MOST_EVENTS];
	struct event_encoding encodings[MOST_EVENTS];
	struct placement_event events[MOST_EVENTS];
	struct placement_input input;
	struct placement placement;
} rig;

static void add_pmu(enum kind kind, struct pmu pmu, const char *cpus)
{
	rig.pmus[kind] = pmu;
	idset_parse(&rig.pmus[kind].cpus, cpus);
	pmu_registers_init(&rig.register_sets[kind].registers, &rig.pmus[kind], nullptr);
	rig.register_sets[kind].usable = rig.usable[kind];
	for (int cpu = 0; cpu < CPUS; cpu++)
		rig.usable[kind][cpu] = 0x3;
}

static int set_up(void **)
{
	idset_parse(&rig.online, "0-3");
	add_pmu(CORE, (struct pmu){ .name = (char *)"cpu", .type = 4, .kind = PMU_CORE }, "0-3");
	add_pmu(BOX, (struct pmu){ .name = (char *)"box", .type = 9, .kind = PMU_SHARED }, "0,2");
	rig.input = (struct placement_input){ .online = &rig.online,
					      .register_sets = rig.register_sets,
					      .register_set_count = ARRAY_SIZE(rig.register_sets),
					      .events = rig.events };
	return 0;
}

static int tear_down(void **)
{
	placement_clear(&rig.placement);
	idset_clear(&rig.online);
	idset_clear(&rig.pmus[CORE].cpus);
	idset_clear(&rig.pmus[BOX].cpus);
	for (size_t i = 0; i < MOST_EVENTS; i++)
		idset_clear(&rig.events[i].cpus);
	return 0;
}

static void want(int count, enum kind kind, const char *cpus, unsigned brace)
{
	const struct pmu *pmu = kind == SOFTWARE ? nullptr : &rig.pmus[kind];

	while (count-- > 0) {
		size_t i = rig.input.event_count++;

		rig.codes[i] = (struct event_code){ .pmu = pmu,
						    .type = pmu ? pmu->type : PERF_TYPE_SOFTWARE };
		rig.encodings[i] =
			(struct event_encoding){ .codes = &rig.codes[i], .code_count = 1 };
		rig.events[i] =
			(struct placement_event){ .encoding = &rig.encodings[i], .brace = brace };
		idset_parse(&rig.events[i].cpus, cpus);
	}
}

/* Each group is written as EVENTS@CPUS/TURNS and a space. */
static void expect_plan(const char *expected)
{
	AUTO_FREE char *text = nullptr;
	size_t size;
	FILE *stream = open_memstream(&text, &size);

	placement_compute(&rig.placement, &rig.input);
	for (size_t i = 0; i < rig.placement.group_count; i++) {
		const struct placement_group *group = &rig.placement.groups[i];
		AUTO_FREE char *cpus = idset_format(&group->cpus);

		for (size_t j = 0; j < group->member_count; j++)
			fputc('a' + (int)group->members[j].event, stream);
		fprintf(stream, "@%s/%u ", cpus, group->rotation_length);
	}
	fclose(stream);
	assert_string_equal(text, expected);
}

static void software_events_stay_enabled_while_others_rotate(void **)
{
	want(2, CORE, "0-3", 1);
	want(1, CORE, "0-3", 0);
	want(1, SOFTWARE, "0-3", 0);
	expect_plan("ab@0-3/2 c@0-3/2 d@0-3/1 ");
}

static void events_on_different_cpus_do_not_compete(void **)
{
	want(2, CORE, "0-1", 0);
	want(2, CORE, "2-3", 0);
	expect_plan("ab@0-1/1 cd@2-3/1 ");
}

static void only_the_cpu_that_lost_a_counter_rotates(void **)
{
	want(2, CORE, "0-3", 0);
	rig.usable[CORE][3] = 0x1;
	expect_plan("ab@0-2/1 a@3/2 b@3/2 ");
}

static void a_brace_group_is_left_out_rather_than_split(void **)
{
	want(2, CORE, "0-3", 1);
	rig.usable[CORE][3] = 0x1;
	expect_plan("ab@0-2/1 ");
	assert_int_equal(idset_next(&rig.placement.unplaced[0], 0), 3);
}

static void a_shared_pmu_counts_once_a_domain_and_rotates_alone(void **)
{
	want(1, CORE, "0-3", 0);
	want(2, BOX, "0-3", 1);
	want(1, BOX, "0-3", 0);
	expect_plan("a@0-3/1 bc@0,2/2 d@0,2/2 ");
	assert_int_equal(placement_get_rotation_length(&rig.placement, false), 1);
	assert_int_equal(placement_get_rotation_length(&rig.placement, true), 2);
}

static void an_affinity_holds_only_if_it_fits(void **)
{
	static size_t too_many[] = { 0, 1, 2 }, pair[] = { 0, 3 };
	static struct placement_affinity affinities[] = { { too_many, 3 }, { pair, 2 } };

	want(4, CORE, "0-3", 0);
	rig.input.affinities = affinities;
	rig.input.affinity_count = ARRAY_SIZE(affinities);
	expect_plan("ad@0-3/2 bc@0-3/2 ");
}

#define CASE(function) cmocka_unit_test_setup_teardown(function, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		CASE(software_events_stay_enabled_while_others_rotate),
		CASE(events_on_different_cpus_do_not_compete),
		CASE(only_the_cpu_that_lost_a_counter_rotates),
		CASE(a_brace_group_is_left_out_rather_than_split),
		CASE(a_shared_pmu_counts_once_a_domain_and_rotates_alone),
		CASE(an_affinity_holds_only_if_it_fits),
	};

	return cmocka_run_group_tests(tests, nullptr, nullptr);
}
