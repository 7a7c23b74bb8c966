/*
 * Simulated x86 counter registers, with addresses and bits taken from the vendors' manuals and not
 * from the product. A write that sets an interrupt bit, touches a foreign slot or goes to a
 * register that is no control of a counter fails the test.
 */
#pragma once

#include <stddef.h>

#include "collectors/counters/msr_access.h"

#define SIM_CPUS 2
#define SIM_FIXED(index) (32 + (index))
#define SIM_FIXED_CONTROL 0x38d

enum sim_family { SIM_10H, SIM_15H, SIM_ZEN, SIM_ZEN_V2, SIM_INTEL, SIM_FAMILIES };
enum sim_unit { SIM_CORE, SIM_L3, SIM_FABRIC };

struct sim_faults {
	int open_error;
	int write_error;
	bool reads_zero;
	bool offline[SIM_CPUS];
};

extern const struct msr_access sim_access;
extern struct sim_faults sim_faults;
extern unsigned sim_accesses, sim_writes, sim_open_handles;

/* Counters start just short of wrapping. The CPUs share one L3 and one fabric. */
void sim_reset(enum sim_family requested);
/* For the test's own access. nullptr if there is no such register. */
uint64_t *sim_register(int cpu, uint32_t address);
uint32_t sim_select(enum sim_unit unit, int slot);
/* 0 if the family has none. */
uint32_t sim_global_control(void);
/* Another tool takes a core slot, as perf would, and later leaves it. */
void sim_steal(int cpu, int slot);
void sim_give_back(int cpu, int slot);
/* An event happens `count` times. `response` is what an offcore register must hold to see it. */
void sim_happen(int cpu, enum sim_unit unit, uint64_t event, bool in_kernel, uint64_t response,
		uint64_t count);
/* Changes whenever a register other than a counter does. */
uint64_t sim_controls_digest(void);
