#include "collectors/pmu/pmu_registers.h"

#include <linux/perf_event.h>
#include <string.h>

#include "collectors/pmu/pmu_registers_vendor.h"

constexpr uint32_t ARM_CYCLES = 0x11;
constexpr uint32_t ARM_BRANCH_MISSES = 0x10;
/* In config1. */
constexpr uint32_t ARM_LONG = 0x1;
constexpr uint32_t ARM_THRESHOLD = 0x1ffe0;

constexpr uint32_t AMD_BRANCH_MISSES = 0xc3;

static const struct generic_code arm_codes[] = {
	{ HARDWARE_EVENT(CPU_CYCLES), ARM_CYCLES },
	{ HARDWARE_EVENT(INSTRUCTIONS), 0x08 },
	{ HARDWARE_EVENT(CACHE_REFERENCES), 0x04 },
	{ HARDWARE_EVENT(CACHE_MISSES), 0x03 },
	{ HARDWARE_EVENT(BRANCH_MISSES), ARM_BRANCH_MISSES },
	{},
};

bool event_code_translate(const struct event_code *code, const struct generic_code *table,
			  uint64_t *config)
{
	if (code->type != PERF_TYPE_HARDWARE && code->type != PERF_TYPE_HW_CACHE) {
		*config = code->config[0];
		return true;
	}
	/* The upper half only names a core type. */
	for (; table && table->native; table++) {
		if (table->type == code->type && table->config == (uint32_t)code->config[0]) {
			*config = table->native;
			return true;
		}
	}
	return false;
}

struct event_code pmu_registers_make_code(const struct pmu_registers *registers, uint64_t config)
{
	return (struct event_code){ registers->pmu, registers->pmu->type, { config } };
}

static bool is_free_running(const struct pmu *pmu)
{
	return pmu_name_starts_with(pmu, "power") || pmu_name_starts_with(pmu, "cstate_") ||
	       strstr(pmu->name, "_free_running");
}

void pmu_registers_init(struct pmu_registers *registers, const struct pmu *pmu,
			const struct cpu_model *model)
{
	static const struct cpu_model unknown_model;

	*registers = (struct pmu_registers){ pmu, model ? model : &unknown_model, REGISTERS_UNKNOWN,
					     FIRST_SLOTS(4) };
	if (is_free_running(pmu)) {
		registers->kind = REGISTERS_FREE_RUNNING;
		registers->slots = GENERAL_SLOTS;
	} else if (pmu->kind == PMU_CORE && (registers->model->vendor == CPU_VENDOR_ARM ||
					     pmu_name_starts_with(pmu, "armv"))) {
		registers->kind = REGISTERS_ARM;
		registers->slots = FIRST_SLOTS(6) | FIXED_SLOT(0);
	} else {
		amd_init_registers(registers);
		intel_init_registers(registers);
	}
}

static bool is_amd_core(const struct pmu_registers *registers)
{
	return registers->kind == REGISTERS_AMD_10H || registers->kind == REGISTERS_AMD_15H ||
	       registers->kind == REGISTERS_AMD_ZEN;
}

bool pmu_registers_get_addresses(const struct pmu_registers *registers, int slot,
				 struct msr_pair *addresses)
{
	if (slot < 0 || slot >= SLOT_COUNT)
		return false;
	if (registers->kind == REGISTERS_INTEL)
		return intel_get_addresses(registers, slot, addresses);
	return amd_get_addresses(registers, slot, addresses);
}

bool pmu_registers_get_native_config(const struct pmu_registers *registers,
				     const struct event_code *code, uint64_t *config)
{
	if (code->pmu != registers->pmu)
		return false;
	if (is_amd_core(registers) || registers->kind == REGISTERS_AMD_FABRIC ||
	    registers->kind == REGISTERS_AMD_L3)
		return amd_get_native_config(registers, code, config);
	if (registers->kind == REGISTERS_INTEL)
		return intel_get_native_config(code, config);
	return event_code_translate(code, registers->kind == REGISTERS_ARM ? arm_codes : nullptr,
				    config);
}

uint64_t pmu_registers_exclude_watchdog(const struct pmu_registers *registers, uint64_t slots)
{
	uint64_t cycle_counter = registers->kind == REGISTERS_ARM ? FIXED_SLOT(0) : FIXED_SLOT(1);

	if (registers->pmu->kind != PMU_CORE)
		return slots;
	return slots & cycle_counter ? slots & ~cycle_counter
				     : pmu_registers_remove_slot(registers, slots);
}

static struct event_constraint arm_get_constraint(const struct event_code *code)
{
	bool is_long = code->config[1] & ARM_LONG;
	uint64_t config;

	if (event_code_translate(code, arm_codes, &config) && (uint16_t)config == ARM_CYCLES &&
	    !(code->config[1] & ARM_THRESHOLD))
		return (struct event_constraint){ .slots = FIXED_SLOT(0) |
							   (is_long ? 0 : GENERAL_SLOTS) };
	/* Sysfs does not report whether counters have 64 bits, so reserve two for chaining. */
	return (struct event_constraint){ .slots = GENERAL_SLOTS, .paired = is_long };
}

struct event_constraint pmu_registers_get_constraint(const struct pmu_registers *registers,
						     const struct event_code *code)
{
	if (code->pmu != registers->pmu || registers->kind == REGISTERS_FREE_RUNNING)
		return (struct event_constraint){ .slots = GENERAL_SLOTS, .needs_no_slot = true };
	if (is_amd_core(registers))
		return amd_get_constraint(registers, code);
	switch (registers->kind) {
	case REGISTERS_INTEL:
		return intel_get_constraint(registers, code);
	case REGISTERS_INTEL_UNCORE:
		return intel_uncore_get_constraint(registers, code);
	case REGISTERS_ARM:
		return arm_get_constraint(code);
	default:
		return (struct event_constraint){ .slots = GENERAL_SLOTS };
	}
}

bool pmu_registers_get_probe_event(const struct pmu_registers *registers, int slot,
				   const struct event_code *requested,
				   struct event_code *probe_event)
{
	bool is_general = slot < FIRST_FIXED_SLOT;

	switch (registers->kind) {
	case REGISTERS_INTEL:
		return intel_get_probe_event(registers, slot, probe_event);
	case REGISTERS_INTEL_UNCORE:
		return intel_uncore_get_probe_event(registers, slot, requested, probe_event);
	case REGISTERS_ARM:
		/* Use a raw code, since a generic event opens only if the CPU advertises it. */
		*probe_event = pmu_registers_make_code(registers,
						       is_general ? ARM_BRANCH_MISSES : ARM_CYCLES);
		return slot <= FIRST_FIXED_SLOT;
	default:
		*probe_event = is_amd_core(registers)
				       ? pmu_registers_make_code(registers, AMD_BRANCH_MISSES)
				       : *requested;
		probe_event->pmu = registers->pmu;
		return is_general;
	}
}

uint64_t pmu_registers_remove_slot(const struct pmu_registers *registers, uint64_t slots)
{
	/* Cycles, so the watchdog, fit only 0 to 2. Some events fit only 0, or only 3. */
	static const int order_on_15h[] = { 2, 5, 4, 1, 3, 0 };
	uint64_t general = slots & GENERAL_SLOTS;

	ARRAY_FOREACH(slot, order_on_15h, ARRAY_SIZE(order_on_15h))
		if (registers->kind == REGISTERS_AMD_15H && slots & SLOT_BIT(*slot))
			return slots & ~SLOT_BIT(*slot);
	return general ? slots & ~SLOT_BIT(63 - __builtin_clzll(general)) : slots;
}
