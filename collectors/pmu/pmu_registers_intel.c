/* Intel's counters. CPUID does not report event constraints, so they are listed by model. */
#include <linux/perf_event.h>

#include "collectors/pmu/pmu_registers_vendor.h"

constexpr uint32_t SELECT = 0x186;
constexpr uint32_t COUNTER = 0xc1;
constexpr uint32_t FIXED_CONTROL = 0x38d;
constexpr uint32_t FIXED_COUNTER = 0x309;
/* The old ranges end after 8 counters. From version 6, each counter has 4 addresses here. */
constexpr uint32_t V6_COUNTER = 0x1900;
constexpr uint32_t V6_FIXED_COUNTER = 0x1980;

/* User, kernel, pin, interrupt and enable: the bits that do not identify the event. */
constexpr uint64_t CONTROL_BITS = 0x5b0000;
constexpr uint64_t ANY_THREAD = 0x200000;

constexpr uint32_t BRANCH_MISSES = 0x00c5;
constexpr uint32_t LOAD_LATENCY = 0x01cd;
constexpr uint32_t FRONT_END_EVENT = 0xc6;
constexpr uint32_t TOP_DOWN_SLOTS = 0x0400;
constexpr uint32_t RETIRED_LOADS = 0x81d0;
constexpr uint32_t UNCORE_CLOCK = 0xff;

/* What each fixed counter counts. The last two codes are perf's own, and fit no other counter. */
static const uint16_t fixed_codes[] = { 0x00c0, 0x003c, 0x0300, TOP_DOWN_SLOTS };
static_assert(FIRST_FIXED_SLOT + ARRAY_SIZE(fixed_codes) <= SLOT_COUNT, "too many fixed slots");
static_assert(4 * ARRAY_SIZE(fixed_codes) <= UINT64_WIDTH, "FIXED_CONTROL has 4 bits for each");

static const struct generic_code generic_codes[] = {
	{ HARDWARE_EVENT(CPU_CYCLES), 0x003c },
	{ HARDWARE_EVENT(INSTRUCTIONS), 0x00c0 },
	{ HARDWARE_EVENT(CACHE_REFERENCES), 0x4f2e },
	{ HARDWARE_EVENT(CACHE_MISSES), 0x412e },
	{ HARDWARE_EVENT(BRANCH_INSTRUCTIONS), 0x00c4 },
	{ HARDWARE_EVENT(BRANCH_MISSES), BRANCH_MISSES },
	{ HARDWARE_EVENT(BUS_CYCLES), 0x013c },
	{ HARDWARE_EVENT(REF_CPU_CYCLES), 0x0300 },
	{ CACHE_READ(BPU, ACCESS), 0x00c4 },
	{ CACHE_READ(BPU, MISS), BRANCH_MISSES },
	{},
};

/* Matches a code whose bits under `mask` are in [first, last]. The first match applies. */
struct rule {
	uint16_t mask, first, last;
	uint64_t slots;
};

#define EVENTS(first, last) 0x00ff, first, last
#define EVENT(number) EVENTS(number, number)
#define WITH_UMASK(code) 0xffff, code, code

/* Sandy Bridge to Broadwell differ a little. This is safe on each. */
static const struct rule haswell_rules[] = {
	{ EVENT(0x48), 0x4 },
	{ WITH_UMASK(0x01c0), 0x2 },
	{ EVENT(0xcd), 0x8 },
	{ 0x08ff, 0x08a3, 0x08a3, 0x4 },
	{ EVENT(0xa3), 0xf },
	{ EVENTS(0xd0, 0xd3), 0xf },
	{},
};

static const struct rule skylake_rules[] = {
	{ WITH_UMASK(0x01c0), 0x2 },
	{ EVENT(0xc6), 0xf },
	{ EVENT(0xcd), 0xf },
	{ EVENTS(0xd0, 0xd2), 0xf },
	{},
};

static const struct rule ice_lake_rules[] = {
	{ WITH_UMASK(0x0100), FIXED_SLOT(0) },
	{ WITH_UMASK(0x01c0), FIXED_SLOT(0) },
	{ WITH_UMASK(0x04a3), 0xff },
	{ WITH_UMASK(0x10a3), 0xff },
	{ WITH_UMASK(0x14a3), 0xff },
	{ EVENTS(0x03, 0x0a), 0xf },
	{ EVENTS(0x1f, 0x28), 0xf },
	{ EVENT(0x32), 0xf },
	{ EVENTS(0x48, 0x56), 0xf },
	{ EVENTS(0x60, 0x8b), 0xf },
	{ EVENT(0xa3), 0xf },
	{ EVENTS(0xa8, 0xb0), 0xf },
	{ EVENTS(0xb7, 0xbd), 0xf },
	{ EVENTS(0xd0, 0xe6), 0xf },
	{ EVENTS(0xef, 0xf4), 0xf },
	{},
};

static const struct rule golden_cove_rules[] = {
	{ WITH_UMASK(0x0100), FIXED_SLOT(0) },
	{ EVENT(0x2e), 0xff },
	{ EVENT(0x3c), 0xff },
	{ EVENTS(0x01, 0x8f), 0xf },
	{ WITH_UMASK(0x01a3), 0xf },
	{ WITH_UMASK(0x02a3), 0xf },
	{ WITH_UMASK(0x08a3), 0xf },
	{ WITH_UMASK(0x04a4), 0x1 },
	{ WITH_UMASK(0x08a4), 0x1 },
	{ WITH_UMASK(0x02cd), 0x1 },
	{ EVENT(0xce), 0x1 },
	{ EVENTS(0xd0, 0xdf), 0xf },
	{},
};

static const struct rule lion_cove_rules[] = {
	{ WITH_UMASK(0x0100), FIXED_SLOT(0) }, { EVENT(0x20), 0xf },
	{ EVENTS(0x2a, 0x2b), 0xf },           { WITH_UMASK(0x0148), 0x4 },
	{ WITH_UMASK(0x0175), 0x4 },           { WITH_UMASK(0x08a3), 0x4 },
	{ WITH_UMASK(0x0ca3), 0x4 },           { WITH_UMASK(0x04a4), 0x1 },
	{ WITH_UMASK(0x08a4), 0x1 },           { WITH_UMASK(0x10a4), 0x1 },
	{ WITH_UMASK(0x01b1), 0x8 },           { WITH_UMASK(0x01cd), 0x3fc },
	{ WITH_UMASK(0x02cd), 0x3 },           { EVENTS(0xd0, 0xdf), 0xf },
	{ WITH_UMASK(0x00e0), 0xf },           {},
};

/* The occupancy events of a caching agent. */
static const struct rule cha_rules[] = { { EVENT(0x11), 0x1 }, { EVENT(0x36), 0x1 }, {} };

/* The I/O boxes of Skylake-SP and later differ a little. This is safe on each. */
static const struct rule iio_rules[] = {
	{ EVENTS(0x02, 0x03), 0x3 }, { EVENT(0x83), 0x3 },
	{ EVENT(0x88), 0xc },        { EVENT(0x95), 0xc },
	{ EVENT(0xc0), 0xc },        { EVENT(0xc5), 0xc },
	{ EVENTS(0xd4, 0xd5), 0xc }, {},
};

struct core {
	/* With SMT on. Before Ice Lake, a core without it has twice as many general ones. */
	unsigned general, fixed;
	uint16_t offcore[2];
	const struct rule *rules;
	bool has_v6_addresses;
};

static const struct core default_core = { 4, 3, { 0x01b7, 0x01bb }, nullptr, false };
static const struct core haswell = { 4, 3, { 0x01b7, 0x01bb }, haswell_rules, false };
static const struct core skylake = { 4, 3, { 0x01b7, 0x01bb }, skylake_rules, false };
static const struct core ice_lake = { 8, 4, { 0x01b7, 0x01bb }, ice_lake_rules, false };
static const struct core golden_cove = { 8, 4, { 0x012a, 0x012b }, golden_cove_rules, false };
static const struct core lion_cove = { 10, 4, { 0x012a, 0x012b }, lion_cove_rules, true };
static const struct core gracemont = { 6, 3, { 0x01b7, 0x02b7 }, nullptr, false };
static const struct core crestmont = { 8, 3, { 0x01b7, 0x02b7 }, nullptr, false };
static const struct core skymont = { 8, 3, { 0x01b7, 0x02b7 }, nullptr, true };

static const struct {
	const struct core *core;
	/* The other core type of a hybrid CPU. */
	const struct core *atom;
	/* Of family 6. */
	uint8_t models[16];
} generations[] = {
	{ &haswell,
	  nullptr,
	  { 0x2a, 0x2d, 0x3a, 0x3e, 0x3c, 0x3f, 0x45, 0x46, 0x3d, 0x47, 0x4f, 0x56 } },
	{ &skylake, nullptr, { 0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6 } },
	{ &ice_lake, nullptr, { 0x6a, 0x6c, 0x7d, 0x7e, 0x8c, 0x8d, 0xa7 } },
	{ &golden_cove, nullptr, { 0x8f, 0xcf, 0xad, 0xae } },
	{ &golden_cove, &gracemont, { 0x97, 0x9a, 0xb7, 0xba, 0xbf } },
	{ &golden_cove, &crestmont, { 0xaa, 0xac, 0xb5 } },
	{ &lion_cove, &skymont, { 0xbd, 0xc5, 0xc6 } },
	{ &gracemont, nullptr, { 0xbe } },
	{ &crestmont, nullptr, { 0xaf, 0xb6 } },
};

static const struct core *find_core(const struct pmu_registers *registers)
{
	bool is_atom =
		pmu_is_hybrid(registers->pmu) && !pmu_name_starts_with(registers->pmu, "cpu_core");

	for (size_t i = 0; registers->model->family == 6 && i < ARRAY_SIZE(generations); i++)
		for (const uint8_t *model = generations[i].models; *model; model++)
			if (*model == registers->model->model && (!is_atom || generations[i].atom))
				return is_atom ? generations[i].atom : generations[i].core;
	return is_atom ? &gracemont : &default_core;
}

static uint64_t get_box_slots(const struct pmu *box)
{
	if (pmu_answers_to(box, "imc"))
		return FIRST_SLOTS(4) | FIXED_SLOT(0);
	if (pmu_answers_to(box, "ubox"))
		return FIRST_SLOTS(2) | FIXED_SLOT(0);
	return FIRST_SLOTS(pmu_answers_to(box, "irp") || pmu_answers_to(box, "arb") ? 2 : 4);
}

void intel_init_registers(struct pmu_registers *registers)
{
	if (registers->model->vendor != CPU_VENDOR_INTEL)
		return;
	if (registers->pmu->kind == PMU_CORE) {
		const struct core *core = find_core(registers);

		registers->kind = REGISTERS_INTEL;
		registers->slots = FIRST_SLOTS(core->general) | FIRST_SLOTS(core->fixed)
									<< FIRST_FIXED_SLOT;
	} else if (pmu_name_starts_with(registers->pmu, "uncore_")) {
		registers->kind = REGISTERS_INTEL_UNCORE;
		registers->slots = get_box_slots(registers->pmu);
	}
}

bool intel_get_addresses(const struct pmu_registers *registers, int slot,
			 struct msr_pair *addresses)
{
	bool is_v6 = find_core(registers)->has_v6_addresses;
	uint32_t index = (uint32_t)slot % FIRST_FIXED_SLOT;

	if (slot >= FIRST_FIXED_SLOT) {
		addresses->select = FIXED_CONTROL;
		addresses->counter = is_v6 ? V6_FIXED_COUNTER + 4 * index : FIXED_COUNTER + index;
		return index < ARRAY_SIZE(fixed_codes);
	}
	addresses->select = is_v6 ? V6_COUNTER + 4 * index + 1 : SELECT + index;
	addresses->counter = is_v6 ? V6_COUNTER + 4 * index : COUNTER + index;
	return is_v6 || index < 8;
}

bool intel_get_native_config(const struct event_code *code, uint64_t *config)
{
	if (!event_code_translate(code, generic_codes, config))
		return false;
	*config &= ~CONTROL_BITS;
	return true;
}

static uint64_t match_rules(const struct rule *rule, uint64_t config)
{
	for (; rule && rule->mask; rule++)
		if ((config & rule->mask) >= rule->first && (config & rule->mask) <= rule->last)
			return rule->slots;
	return GENERAL_SLOTS;
}

static bool is_top_down_metric(const struct core *core, uint64_t config)
{
	return core->fixed > 3 && (config & ~UINT64_C(0x0700)) == 0x8000;
}

/* The kernel's codes for cache events vary, so use the strictest constraint of each kind. */
static struct event_constraint get_cache_constraint(const struct core *core,
						    const struct event_code *code)
{
	struct event_constraint constraint = { .slots = match_rules(core->rules, RETIRED_LOADS) };
	unsigned cache = code->config[0] & 0xff;

	if (code->type == PERF_TYPE_HW_CACHE &&
	    (cache == PERF_COUNT_HW_CACHE_LL || cache == PERF_COUNT_HW_CACHE_NODE)) {
		constraint.slots = match_rules(core->rules, core->offcore[0]);
		constraint.extra = EXTRA_OFFCORE;
		/* No real response mask has bit 63, so only the same event shares the register. */
		constraint.extra_value = UINT64_C(1) << 63 | (uint32_t)code->config[0];
	}
	return constraint;
}

static enum extra_register get_extra_register(const struct core *core, uint16_t event,
					      uint64_t config1)
{
	if (event == core->offcore[0] || event == core->offcore[1])
		return EXTRA_OFFCORE;
	if (event == LOAD_LATENCY)
		return EXTRA_LOAD_LATENCY;
	/* Which of its unit masks use the register varies by model. */
	return (event & 0xff) == FRONT_END_EVENT && config1 ? EXTRA_FRONT_END : EXTRA_NONE;
}

struct event_constraint intel_get_constraint(const struct pmu_registers *registers,
					     const struct event_code *code)
{
	const struct core *core = find_core(registers);
	struct event_constraint constraint = {};
	uint64_t config;

	if (!intel_get_native_config(code, &config))
		return get_cache_constraint(core, code);
	/* These are read from the slots counter, which their leader holds. */
	if (is_top_down_metric(core, config))
		return (struct event_constraint){ .slots = GENERAL_SLOTS, .needs_no_slot = true };

	constraint.slots = match_rules(core->rules, config);
	for (size_t i = 0; i < ARRAY_SIZE(fixed_codes); i++)
		if ((config & ~ANY_THREAD) == fixed_codes[i])
			constraint.slots = FIXED_SLOT(i) | (config & 0xff ? constraint.slots : 0);
	constraint.extra = get_extra_register(core, (uint16_t)config, code->config[1]);
	if (constraint.extra != EXTRA_NONE)
		constraint.extra_value = code->config[1];
	return constraint;
}

bool pmu_registers_get_leader(const struct pmu_registers *registers, const struct event_code *code,
			      struct event_code *leader)
{
	uint64_t config;

	if (registers->kind != REGISTERS_INTEL ||
	    !pmu_registers_get_native_config(registers, code, &config) ||
	    !is_top_down_metric(find_core(registers), config))
		return false;
	*leader = pmu_registers_make_code(registers, TOP_DOWN_SLOTS);
	return true;
}

bool intel_get_probe_event(const struct pmu_registers *registers, int slot,
			   struct event_code *probe_event)
{
	if (slot >= FIRST_FIXED_SLOT + (int)ARRAY_SIZE(fixed_codes))
		return false;
	uint64_t config =
		slot < FIRST_FIXED_SLOT ? BRANCH_MISSES : fixed_codes[slot - FIRST_FIXED_SLOT];
	*probe_event = pmu_registers_make_code(registers, config);
	return true;
}

struct event_constraint intel_uncore_get_constraint(const struct pmu_registers *registers,
						    const struct event_code *code)
{
	const struct rule *rules = pmu_answers_to(registers->pmu, "cha")   ? cha_rules
				   : pmu_answers_to(registers->pmu, "iio") ? iio_rules
									   : nullptr;

	if (code->config[0] == UNCORE_CLOCK)
		return (struct event_constraint){ .slots = FIXED_SLOT(0) };
	return (struct event_constraint){ .slots = match_rules(rules, code->config[0]) };
}

bool intel_uncore_get_probe_event(const struct pmu_registers *registers, int slot,
				  const struct event_code *requested,
				  struct event_code *probe_event)
{
	if (slot >= FIRST_FIXED_SLOT) {
		*probe_event = pmu_registers_make_code(registers, UNCORE_CLOCK);
		return slot == FIRST_FIXED_SLOT;
	}
	/* An event that fits one counter would hide the others. Event 0 fits all. */
	if (intel_uncore_get_constraint(registers, requested).slots == GENERAL_SLOTS)
		*probe_event = *requested;
	else
		*probe_event = pmu_registers_make_code(registers, 0);
	probe_event->pmu = registers->pmu;
	return true;
}
