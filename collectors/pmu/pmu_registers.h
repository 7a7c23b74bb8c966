/* A PMU's counter registers: which there are, and which events each accepts. */
#pragma once

#include "collectors/pmu/event.h"
#include "collectors/pmu/event_constraint.h"
#include "collectors/system/cpuinfo.h"

/* General counters are slots 0 to 31. Fixed counter i is slot 32 + i, as in Intel's controls. */
constexpr int FIRST_FIXED_SLOT = 32;
constexpr uint64_t GENERAL_SLOTS = SLOT_BIT(FIRST_FIXED_SLOT) - 1;

enum register_family {
	REGISTERS_UNKNOWN,
	REGISTERS_AMD_10H,
	REGISTERS_AMD_15H,
	REGISTERS_AMD_ZEN,
	/* amd_nb, and Zen's amd_df. */
	REGISTERS_AMD_FABRIC,
	REGISTERS_AMD_L3,
	REGISTERS_AMD_UMC,
	REGISTERS_INTEL,
	REGISTERS_INTEL_UNCORE,
	REGISTERS_ARM,
	/* Counters that always run, so any number of events can read them: RAPL, C-states. */
	REGISTERS_FREE_RUNNING,
};

struct pmu_registers {
	const struct pmu *pmu;
	const struct cpu_model *model;
	enum register_family kind;
	/* The documented slots of this CPU model. On a live machine, a probe overrides them. */
	uint64_t slots;
};

struct msr_pair {
	uint32_t select;
	uint32_t counter;
};

/* Stores both pointers. If `model` is nullptr, only the PMU's name is used. */
void pmu_registers_init(struct pmu_registers *registers, const struct pmu *pmu,
			const struct cpu_model *model);
/* False if the slot's register addresses are unknown. */
bool pmu_registers_get_addresses(const struct pmu_registers *registers, int slot,
				 struct msr_pair *addresses);
/* The code's value for a select register, with a generic event translated. False if unknown. */
bool pmu_registers_get_native_config(const struct pmu_registers *registers,
				     const struct event_code *code, uint64_t *config);
/* Whether the counter behind this event of a core PMU is one that the whole node shares. */
bool pmu_registers_is_node_wide(const struct pmu_registers *registers,
				const struct event_code *code);
/* Moves raw codes that only the northbridge can count to its PMU, or makes them unavailable. */
void pmu_registers_reroute_event(struct event_encoding *encoding, const struct pmu_list *pmus,
				 const struct cpu_model *model);
/* Returns `slots` without the one that the NMI watchdog uses. */
uint64_t pmu_registers_exclude_watchdog(const struct pmu_registers *registers, uint64_t slots);
struct event_constraint pmu_registers_get_constraint(const struct pmu_registers *registers,
						     const struct event_code *code);
/* Whether the kernel opens this event only in a group that `leader` leads: Intel's top-down. */
bool pmu_registers_get_leader(const struct pmu_registers *registers, const struct event_code *code,
			      struct event_code *leader);
/*
 * Sets `probe_event` to an event that tests `slot` and fits no other fixed counter. `requested` is
 * any event of the PMU. False if there is no such slot.
 */
bool pmu_registers_get_probe_event(const struct pmu_registers *registers, int slot,
				   const struct event_code *requested,
				   struct event_code *probe_event);
/* Returns `slots` without the general counter that another user most likely holds. */
uint64_t pmu_registers_remove_slot(const struct pmu_registers *registers, uint64_t slots);
