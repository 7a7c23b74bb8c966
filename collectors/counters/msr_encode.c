#include "collectors/counters/msr_encode.h"

#include <errno.h>

#define BIT(n) (UINT64_C(1) << (n))
#define BITS(high, low) ((BIT(high) - BIT(low)) | BIT(high))

constexpr uint64_t SELECT_EVENT = BITS(7, 0);
constexpr uint64_t SELECT_EVENT_AND_UMASK = BITS(15, 0);
constexpr uint64_t SELECT_USER = BIT(16);
constexpr uint64_t SELECT_KERNEL = BIT(17);
constexpr uint64_t SELECT_INTERRUPT = BIT(20);
constexpr uint64_t SELECT_ANY_THREAD = BIT(21);
constexpr uint64_t SELECT_ENABLE = BIT(22);
/* Edge, invert and the counter mask. */
constexpr uint64_t SELECT_FILTERS = BIT(18) | BITS(31, 23);

constexpr uint64_t FIXED_KERNEL = BIT(0);
constexpr uint64_t FIXED_USER = BIT(1);
constexpr uint64_t FIXED_ANY_THREAD = BIT(2);
constexpr uint64_t FIXED_INTERRUPT = BIT(3);
constexpr uint64_t FIXED_NIBBLE = BITS(3, 0);

constexpr uint32_t INTEL_GLOBAL_CONTROL = 0x38f;
/* Transaction filters, "equal" and the second unit mask. */
constexpr uint64_t INTEL_HIGH_BITS = BITS(33, 32) | BIT(36) | BITS(47, 40);
/* Codes above this, with an event field of 0, are perf's names for parts of PERF_METRICS. */
constexpr uint32_t INTEL_LAST_FIXED_CODE = 0x0f00;

constexpr uint32_t AMD_GLOBAL_CONTROL = 0xc0000301;
constexpr int AMD_WIDTH = 48;
constexpr uint64_t AMD_HIGH_EVENT = BITS(35, 32);
constexpr uint64_t AMD_MERGE_SELECT = 0xf004000ff;
constexpr uint32_t AMD_ZEN_FAMILY = 0x17;
constexpr uint32_t AMD_ZEN3_FAMILY = 0x19;

/* Upper bounds with a safety margin. A pair counts up to 64 operations per cycle. */
constexpr int MAX_EVENTS_PER_NS = 64;
constexpr int MAX_PAIRED_EVENTS_PER_NS = 512;

static struct msr_features parse_intel_features(struct cpuid_leaf leaf)
{
	unsigned version = leaf.eax & 0xff;
	struct msr_features features = { .general_width = leaf.eax >> 16 & 0xff };
	uint64_t fixed = BIT(leaf.edx & 0x1f) - 1;

	if (version == 0)
		return features;
	features.slots = (BIT(leaf.eax >> 8 & 0x1f) - 1);
	if (version == 1)
		return features;
	features.global_control = INTEL_GLOBAL_CONTROL;
	features.fixed_width = leaf.edx >> 5 & 0xff;
	features.slots |= (version >= 5 ? fixed | leaf.ecx : fixed) << FIRST_FIXED_SLOT;
	return features;
}

struct msr_features msr_features_read(const struct msr_access *access, enum cpu_vendor vendor)
{
	if (vendor == CPU_VENDOR_INTEL)
		return parse_intel_features(access->cpuid(0xa));
	return (struct msr_features){
		.global_control = access->cpuid(0x80000022).eax & 1 ? AMD_GLOBAL_CONTROL : 0,
		.general_width = AMD_WIDTH,
	};
}

uint64_t msr_get_slots(const struct msr_features *features, const struct pmu_registers *registers)
{
	/* On a hybrid CPU, CPUID gives only what the core types have in common. */
	return registers->kind == REGISTERS_INTEL && !pmu_is_hybrid(registers->pmu)
		       ? features->slots
		       : registers->slots;
}

static unsigned get_nibble_shift(int slot)
{
	return 4 * (unsigned)(slot - FIRST_FIXED_SLOT);
}

bool msr_get_select(const struct pmu_registers *registers, int slot, struct msr_select *select)
{
	bool fixed = slot >= FIRST_FIXED_SLOT;
	unsigned shift = fixed ? get_nibble_shift(slot) : 0;
	struct msr_pair pair;

	if (!pmu_registers_get_addresses(registers, slot, &pair))
		return false;
	select->address = pair.select;
	select->counter = pair.counter;
	select->mask = fixed ? FIXED_NIBBLE << shift : UINT64_MAX;
	select->enable = fixed ? (FIXED_KERNEL | FIXED_USER) << shift : SELECT_ENABLE;
	select->interrupt = fixed ? FIXED_INTERRUPT << shift : SELECT_INTERRUPT;
	return true;
}

bool msr_has_registers(const struct pmu_registers *registers)
{
	return registers && pmu_registers_get_addresses(registers, 0, &(struct msr_pair){});
}

int msr_get_offcore_index(uint64_t select)
{
	switch (select & SELECT_EVENT_AND_UMASK) {
	case 0x01b7:
	case 0x012a:
		return 0;
	case 0x01bb:
	case 0x02b7:
	case 0x012b:
		return 1;
	default:
		return NO_OFFCORE;
	}
}

/* One event has a different code for each of the two registers. */
static void encode_offcore(const struct pmu_registers *registers, struct event_code code,
			   struct msr_program *program)
{
	uint64_t rest = program->value & ~SELECT_EVENT_AND_UMASK;
	uint64_t event = program->value & SELECT_EVENT;
	bool uses_2a = event == 0x2a || event == 0x2b, has_bb;

	code.config[0] = 0x01bb;
	has_bb = pmu_registers_get_constraint(registers, &code).extra == EXTRA_OFFCORE;
	program->is_offcore = true;
	program->offcore_value = code.config[1];
	program->offcore_selects[0] = rest | (uses_2a ? 0x012a : 0x01b7);
	program->offcore_selects[1] = rest | (uses_2a ? 0x012b : has_bb ? 0x01bb : 0x02b7);
}

/* Zero masks would count nothing, so they select all sources, as in perf. */
static uint64_t get_l3_sources(unsigned family, uint64_t config)
{
	if (family < AMD_ZEN_FAMILY)
		return 0;
	if (family < AMD_ZEN3_FAMILY)
		return (config & BITS(51, 48) ?: BITS(51, 48)) |
		       (config & BITS(63, 56) ?: BITS(63, 56));
	if (config & BITS(57, 56))
		return config & (BITS(44, 42) | BITS(50, 46) | BITS(57, 56));
	return BITS(47, 46) | BITS(57, 56);
}

static uint64_t get_fabric_mask(const struct msr_features *features, unsigned family)
{
	if (features->global_control)
		return SELECT_EVENT_AND_UMASK | BITS(27, 24) | BITS(37, 32);
	return SELECT_EVENT_AND_UMASK | AMD_HIGH_EVENT |
	       (family >= AMD_ZEN_FAMILY ? BITS(60, 59) : 0);
}

/* Keeps only the bits that describe the event, so no raw code can enable an interrupt. */
static uint64_t encode_general_select(const struct msr_features *features,
				      const struct pmu_registers *registers,
				      const struct counter_request *request, uint64_t config)
{
	uint64_t core = SELECT_ENABLE | (request->exclude_user ? 0 : SELECT_USER) |
			(request->exclude_kernel ? 0 : SELECT_KERNEL) |
			(config & (SELECT_EVENT_AND_UMASK | SELECT_FILTERS));

	switch (registers->kind) {
	case REGISTERS_AMD_L3:
		return SELECT_ENABLE | (config & (SELECT_EVENT_AND_UMASK | AMD_HIGH_EVENT)) |
		       get_l3_sources(registers->model->family, config);
	case REGISTERS_AMD_FABRIC:
		return SELECT_ENABLE |
		       (config & get_fabric_mask(features, registers->model->family));
	case REGISTERS_INTEL:
		return core | (config & (SELECT_ANY_THREAD | INTEL_HIGH_BITS));
	default:
		return core | (config & AMD_HIGH_EVENT);
	}
}

static uint64_t encode_fixed_select(const struct counter_request *request, uint64_t config)
{
	return ((request->exclude_user ? 0 : FIXED_USER) |
		(request->exclude_kernel ? 0 : FIXED_KERNEL) |
		(config & SELECT_ANY_THREAD ? FIXED_ANY_THREAD : 0))
	       << get_nibble_shift(request->slot);
}

int msr_translate_event(const struct pmu_registers *registers,
			const struct counter_request *request, uint64_t *config)
{
	struct event_constraint constraint =
		pmu_registers_get_constraint(registers, &request->code);

	if (!pmu_registers_get_native_config(registers, &request->code, config) ||
	    (!constraint.slots && !constraint.needs_no_slot))
		return -ENOENT;
	if (constraint.needs_no_slot ||
	    (constraint.extra != EXTRA_NONE && constraint.extra != EXTRA_OFFCORE))
		return -EOPNOTSUPP;
	if (registers->kind == REGISTERS_INTEL && !(*config & SELECT_EVENT) &&
	    (*config & SELECT_EVENT_AND_UMASK) > INTEL_LAST_FIXED_CODE)
		return -EOPNOTSUPP;
	/* A value for an unsupported extra register would be ignored, giving a wrong count. */
	if ((request->code.config[1] && constraint.extra == EXTRA_NONE) || request->code.config[2])
		return -EOPNOTSUPP;
	if (registers->pmu->kind == PMU_SHARED &&
	    (request->exclude_user || request->exclude_kernel))
		return -EOPNOTSUPP;
	return 0;
}

int msr_encode_event(const struct msr_features *features, const struct pmu_registers *registers,
		     const struct counter_request *request, struct msr_program programs[2])
{
	struct event_constraint constraint =
		pmu_registers_get_constraint(registers, &request->code);
	struct msr_program *program = &programs[constraint.paired];
	bool fixed = request->slot >= FIRST_FIXED_SLOT;
	struct msr_select select;
	uint64_t config;
	int r = msr_translate_event(registers, request, &config);

	if (r < 0)
		return r;
	if (request->slot == NO_SLOT || !(constraint.slots & SLOT_BIT(request->slot)) ||
	    (constraint.paired && request->slot % 2) ||
	    !msr_get_select(registers, request->slot, &select))
		return -EINVAL;
	*program = (struct msr_program){
		.slot = request->slot,
		.value = fixed ? encode_fixed_select(request, config)
			       : encode_general_select(features, registers, request, config),
		.select = select,
		.width = fixed ? features->fixed_width : features->general_width,
	};
	if (program->width == 0 || program->width >= 64)
		return -EOPNOTSUPP;
	program->max_span_ns = BIT(program->width) /
			       (constraint.paired ? MAX_PAIRED_EVENTS_PER_NS : MAX_EVENTS_PER_NS);
	if (constraint.extra == EXTRA_OFFCORE)
		encode_offcore(registers, request->code, program);
	if (!constraint.paired)
		return 1;
	programs[0] = (struct msr_program){ .slot = request->slot + 1, .value = AMD_MERGE_SELECT };
	return msr_get_select(registers, request->slot + 1, &programs[0].select) ? 2 : -EINVAL;
}
