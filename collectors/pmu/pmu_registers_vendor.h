/* The interface between pmu_registers.c and each vendor's file. */
#pragma once

#include "collectors/pmu/pmu_registers.h"

#define FIRST_SLOTS(count) (SLOT_BIT(count) - 1)
#define FIXED_SLOT(index) SLOT_BIT(FIRST_FIXED_SLOT + (index))

/* A generic event and its code. A table of them ends with the code 0. */
struct generic_code {
	uint32_t type;
	uint64_t config;
	uint64_t native;
};

#define HARDWARE_EVENT(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define CACHE_READ(cache, result)                                                                  \
	PERF_TYPE_HW_CACHE, PERF_COUNT_HW_CACHE_##cache | PERF_COUNT_HW_CACHE_RESULT_##result << 16

/* A raw code's own config, or a generic event's from `table`, which may be nullptr. */
bool event_code_translate(const struct event_code *code, const struct generic_code *table,
			  uint64_t *config);
struct event_code pmu_registers_make_code(const struct pmu_registers *registers, uint64_t config);

/* Both init functions leave another vendor's PMU as REGISTERS_UNKNOWN. */
void amd_init_registers(struct pmu_registers *registers);
bool amd_get_addresses(const struct pmu_registers *registers, int slot, struct msr_pair *addresses);
bool amd_get_native_config(const struct pmu_registers *registers, const struct event_code *code,
			   uint64_t *config);
struct event_constraint amd_get_constraint(const struct pmu_registers *registers,
					   const struct event_code *code);

void intel_init_registers(struct pmu_registers *registers);
bool intel_get_addresses(const struct pmu_registers *registers, int slot,
			 struct msr_pair *addresses);
bool intel_get_native_config(const struct event_code *code, uint64_t *config);
struct event_constraint intel_get_constraint(const struct pmu_registers *registers,
					     const struct event_code *code);
bool intel_get_probe_event(const struct pmu_registers *registers, int slot,
			   struct event_code *probe_event);
struct event_constraint intel_uncore_get_constraint(const struct pmu_registers *registers,
						    const struct event_code *code);
bool intel_uncore_get_probe_event(const struct pmu_registers *registers, int slot,
				  const struct event_code *requested,
				  struct event_code *probe_event);
