/* Computes the register values that count an event. It accesses no register. */
#pragma once

#include "collectors/counters/backend.h"
#include "collectors/counters/msr_access.h"

constexpr int OFFCORE_REGISTERS = 2;
#define OFFCORE_ADDRESS(index) (UINT32_C(0x1a6) + (index))
constexpr int NO_OFFCORE = -1;

/* The core counters' properties, from CPUID. */
struct msr_features {
	/* 0 if the CPU has none. */
	uint32_t global_control;
	unsigned general_width;
	unsigned fixed_width;
	/* Intel only. */
	uint64_t slots;
};

/* The bits that control one slot: a whole select register, or a fixed counter's nibble. */
struct msr_select {
	uint32_t address;
	uint32_t counter;
	uint64_t mask;
	/* The slot is in use while any of these bits is set. */
	uint64_t enable;
	uint64_t interrupt;
};

struct msr_program {
	int slot;
	struct msr_select select;
	uint64_t value;
	/* 0 for the second slot of a pair, which has no count of its own. */
	unsigned width;
	/* Readings further apart than this could miss a full wraparound. */
	uint64_t max_span_ns;
	/* For an offcore event: `value` for each offcore register, and that register's value. */
	bool is_offcore;
	uint64_t offcore_selects[OFFCORE_REGISTERS];
	uint64_t offcore_value;
};

struct msr_features msr_features_read(const struct msr_access *access, enum cpu_vendor vendor);
/* The slots that may exist. Reading the register of a nonexistent slot fails. */
uint64_t msr_get_slots(const struct msr_features *features, const struct pmu_registers *registers);
/* False for nullptr, or if the PMU has no known registers. */
bool msr_has_registers(const struct pmu_registers *registers);
/* False if the slot has no known registers. */
[[nodiscard]] bool msr_get_select(const struct pmu_registers *registers, int slot,
				  struct msr_select *select);
/* The index of the offcore register that an Intel `select` value uses, or NO_OFFCORE. */
int msr_get_offcore_index(uint64_t select);

/* Sets the event's native `config`. -ENOENT or -EOPNOTSUPP if it cannot be programmed. */
[[nodiscard]] int msr_translate_event(const struct pmu_registers *registers,
				      const struct counter_request *request, uint64_t *config);
/*
 * Fills one program, or two for a paired event, in the order in which to write them. Returns how
 * many, or a negative errno.
 */
[[nodiscard]] int msr_encode_event(const struct msr_features *features,
				   const struct pmu_registers *registers,
				   const struct counter_request *request,
				   struct msr_program programs[2]);
