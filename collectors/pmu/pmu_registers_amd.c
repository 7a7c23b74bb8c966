/* AMD's counters: the core's in 10h, 15h and Zen, and those of the northbridge, fabric and L3. */
#include <linux/perf_event.h>

#include "collectors/pmu/pmu_registers_vendor.h"

constexpr uint32_t LEGACY_SELECT = 0xc0010000;
constexpr uint32_t LEGACY_COUNTER = 0xc0010004;
/* In each of these, a select register and its counter alternate. */
constexpr uint32_t CORE_REGISTERS = 0xc0010200;
constexpr uint32_t CACHE_REGISTERS = 0xc0010230;
constexpr uint32_t FABRIC_REGISTERS = 0xc0010240;

/* The bits of a select register that identify the event, without the control bits. */
constexpr uint64_t CORE_EVENT_BITS = 0xfff84ffff;
constexpr uint64_t NORTHBRIDGE_EVENT_BITS = 0xf0000ffff;
constexpr uint64_t SHARED_CONTROL_BITS = 0xff0000;

constexpr uint32_t ZEN_FLOPS = 0x003;

static const struct generic_code common_codes[] = {
	{ HARDWARE_EVENT(CPU_CYCLES), 0x76 },
	{ HARDWARE_EVENT(INSTRUCTIONS), 0xc0 },
	{ HARDWARE_EVENT(BRANCH_INSTRUCTIONS), 0xc2 },
	{ HARDWARE_EVENT(BRANCH_MISSES), 0xc3 },
	{ CACHE_READ(BPU, ACCESS), 0xc2 },
	{ CACHE_READ(BPU, MISS), 0xc3 },
	{ CACHE_READ(L1D, ACCESS), 0x40 },
	{ CACHE_READ(L1I, ACCESS), 0x80 },
	{ CACHE_READ(L1I, MISS), 0x81 },
	{},
};

static const struct generic_code codes_before_zen[] = {
	{ HARDWARE_EVENT(CACHE_REFERENCES), 0x077d },
	{ HARDWARE_EVENT(CACHE_MISSES), 0x077e },
	{ HARDWARE_EVENT(STALLED_CYCLES_FRONTEND), 0xd0 },
	{ HARDWARE_EVENT(STALLED_CYCLES_BACKEND), 0xd1 },
	{ CACHE_READ(L1D, MISS), 0x0141 },
	{ CACHE_READ(DTLB, ACCESS), 0x40 },
	{ CACHE_READ(NODE, ACCESS), 0xb8e9 },
	{ CACHE_READ(NODE, MISS), 0x98e9 },
	{},
};

static const struct generic_code zen_codes[] = {
	{ HARDWARE_EVENT(CACHE_REFERENCES), 0xff60 },
	{ HARDWARE_EVENT(CACHE_MISSES), 0x0964 },
	{},
};

/* Slot masks of family 15h. */
enum : uint8_t { ANY = 0x3f, LOW_THREE = 0x07, HIGH_THREE = 0x38, ONLY_0 = 0x01, ONLY_3 = 0x08 };

/* By bits 4 to 7 of the event number. Rows 0xe and 0xf are the northbridge's. */
static const uint8_t rows_15h[16] = {
	[0x0] = HIGH_THREE, [0x1] = HIGH_THREE, [0x2] = ANY,       [0x3] = ANY,
	[0x4] = ANY,        [0x5] = ANY,        [0x6] = LOW_THREE, [0x7] = LOW_THREE,
	[0x8] = LOW_THREE,  [0x9] = LOW_THREE,  [0xc] = ANY,       [0xd] = LOW_THREE,
};

static const struct {
	uint16_t first, last;
	uint8_t slots;
} exceptions_15h[] = {
	{ 0x003, 0x003, ONLY_3 },     { 0x00b, 0x00b, ONLY_3 },
	{ 0x00d, 0x00d, ONLY_3 },     { 0x023, 0x023, LOW_THREE },
	{ 0x02d, 0x02d, ONLY_3 },     { 0x02e, 0x02e, ONLY_0 | ONLY_3 },
	{ 0x043, 0x043, LOW_THREE },  { 0x045, 0x046, LOW_THREE },
	{ 0x054, 0x055, LOW_THREE },  { 0x08f, 0x08f, ONLY_0 },
	{ 0x0db, 0x0df, ANY },        { 0x187, 0x188, ONLY_0 },
	{ 0x1c0, 0x1c0, HIGH_THREE }, { 0x1d6, 0x1d6, ANY },
	{ 0x1d8, 0x1d8, ANY },
};

static unsigned get_event_number(uint64_t config)
{
	return (config & 0xff) | (config >> 24 & 0xf00);
}

static bool is_northbridge_event(uint64_t config)
{
	return (config & 0xe0) == 0xe0;
}

/* A hypervisor may hide the six newer counters and offer the four old ones. */
static bool has_six_counters(const struct cpu_model *model)
{
	if (cpu_model_has_flag(model, "hypervisor"))
		return cpu_model_has_flag(model, "perfctr_core");
	return model->family == 0x15 || model->family >= 0x17;
}

static void init_core(struct pmu_registers *registers)
{
	bool has_six = has_six_counters(registers->model);

	registers->slots = FIRST_SLOTS(has_six ? 6 : 4);
	if (registers->model->family >= 0x17)
		registers->kind = REGISTERS_AMD_ZEN;
	else
		registers->kind = has_six ? REGISTERS_AMD_15H : REGISTERS_AMD_10H;
}

void amd_init_registers(struct pmu_registers *registers)
{
	const struct pmu *pmu = registers->pmu;

	if (pmu->kind == PMU_CORE && registers->model->vendor == CPU_VENDOR_AMD) {
		init_core(registers);
	} else if (pmu_answers_to(pmu, "amd_nb") || pmu_answers_to(pmu, "amd_df")) {
		registers->kind = REGISTERS_AMD_FABRIC;
		registers->slots =
			FIRST_SLOTS(cpu_model_has_flag(registers->model, "perfmon_v2") ? 16 : 4);
	} else if (pmu_answers_to(pmu, "amd_l3") || pmu_answers_to(pmu, "amd_l2")) {
		registers->kind = REGISTERS_AMD_L3;
		registers->slots = FIRST_SLOTS(pmu_answers_to(pmu, "amd_l3") ? 6 : 4);
	} else if (pmu_answers_to(pmu, "amd_umc")) {
		registers->kind = REGISTERS_AMD_UMC;
		registers->slots = FIRST_SLOTS(4);
	}
}

bool amd_get_addresses(const struct pmu_registers *registers, int slot, struct msr_pair *addresses)
{
	/* No UMC: only CPUID reports which of a socket's registers belong to which controller. */
	static const uint32_t bases[] = {
		[REGISTERS_AMD_10H] = CORE_REGISTERS, [REGISTERS_AMD_15H] = CORE_REGISTERS,
		[REGISTERS_AMD_ZEN] = CORE_REGISTERS, [REGISTERS_AMD_FABRIC] = FABRIC_REGISTERS,
		[REGISTERS_AMD_L3] = CACHE_REGISTERS,
	};
	uint32_t base = registers->kind < ARRAY_SIZE(bases) ? bases[registers->kind] : 0;
	uint32_t index = (uint32_t)slot;

	if (!base || !(registers->slots & SLOT_BIT(slot)))
		return false;
	if (base == CORE_REGISTERS && !has_six_counters(registers->model))
		*addresses = (struct msr_pair){ LEGACY_SELECT + index, LEGACY_COUNTER + index };
	else
		*addresses = (struct msr_pair){ base + 2 * index, base + 2 * index + 1 };
	return true;
}

bool amd_get_native_config(const struct pmu_registers *registers, const struct event_code *code,
			   uint64_t *config)
{
	auto family_codes = registers->kind == REGISTERS_AMD_ZEN ? zen_codes : codes_before_zen;

	if (!event_code_translate(code, common_codes, config) &&
	    !event_code_translate(code, family_codes, config))
		return false;
	*config &= registers->pmu->kind == PMU_CORE ? CORE_EVENT_BITS : ~SHARED_CONTROL_BITS;
	return true;
}

static uint64_t get_15h_slots(uint64_t config)
{
	unsigned number = get_event_number(config);
	unsigned unit_mask = config >> 8 & 0xff;
	bool several_units = __builtin_popcount(unit_mask) > 1;

	if ((number == 0x000 && unit_mask & 0x0f && unit_mask & 0xf0) ||
	    (number == 0x004 && several_units))
		return ONLY_3;
	if (number == 0x031)
		return several_units ? 0 : LOW_THREE;
	for (size_t i = 0; i < ARRAY_SIZE(exceptions_15h); i++)
		if (number >= exceptions_15h[i].first && number <= exceptions_15h[i].last)
			return exceptions_15h[i].slots;
	return rows_15h[number >> 4 & 0xf];
}

struct event_constraint amd_get_constraint(const struct pmu_registers *registers,
					   const struct event_code *code)
{
	struct event_constraint constraint = { .slots = GENERAL_SLOTS };
	uint64_t config;
	bool is_known = amd_get_native_config(registers, code, &config);

	/* The cache events that the tables above leave out all fit the first three. */
	if (registers->kind == REGISTERS_AMD_15H)
		constraint.slots = is_known ? get_15h_slots(config) : LOW_THREE;
	else if (registers->kind == REGISTERS_AMD_ZEN)
		constraint.paired = is_known && get_event_number(config) == ZEN_FLOPS;
	return constraint;
}

bool pmu_registers_is_node_wide(const struct pmu_registers *registers,
				const struct event_code *code)
{
	uint64_t config;

	return registers->kind == REGISTERS_AMD_10H &&
	       pmu_registers_get_native_config(registers, code, &config) &&
	       is_northbridge_event(config);
}

void pmu_registers_reroute_event(struct event_encoding *encoding, const struct pmu_list *pmus,
				 const struct cpu_model *model)
{
	const struct pmu *northbridge = pmu_find(pmus, "amd_nb");
	struct event_code *code = encoding->codes;
	struct pmu_registers registers;
	uint64_t config;

	if (encoding->code_count != 1 || !code->pmu)
		return;
	pmu_registers_init(&registers, code->pmu, model);
	if (registers.kind != REGISTERS_AMD_15H ||
	    !amd_get_native_config(&registers, code, &config) || !is_northbridge_event(config))
		return;
	if (northbridge) {
		config &= NORTHBRIDGE_EVENT_BITS;
		*code = (struct event_code){ northbridge, northbridge->type, { config } };
		return;
	}
	encoding->code_count = 0;
	encoding->unavailable =
		xstrdup("only the northbridge counts this event, and the kernel has "
			"no amd_nb PMU; as root, run: modprobe amd-uncore");
}
