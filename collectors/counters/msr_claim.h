/*
 * Acquires and restores a group's registers, which other tools use without any locking. Only
 * msr_claim_init() allocates.
 */
#pragma once

#include "collectors/counters/msr_encode.h"

struct msr_claim_entry {
	struct msr_program program;
	/* The values to restore. */
	uint64_t saved_select;
	uint64_t saved_offcore;
	bool select_written;
	bool offcore_written;
};

struct msr_claim {
	/* In the order of writing. */
	struct msr_claim_entry *entries;
	size_t count;
	/* 0 if these counters have none. */
	uint32_t global_control;
	/* The bits that the claim set in global_control, and must clear. */
	uint64_t global_written;
	/* Of all general slots, to find other users of an offcore register. */
	struct msr_select *selects;
	size_t select_count;
	bool acquired;
};

/* The claim starts without entries, and keeps no pointer to `registers`. */
void msr_claim_init(struct msr_claim *claim, const struct msr_features *features,
		    const struct pmu_registers *registers);
void msr_claim_clear(struct msr_claim *claim);

/* Programs all or nothing. -EBUSY if another user has one of the registers. */
[[nodiscard]] int msr_claim_acquire(struct msr_claim *claim, const struct msr_port *port);
/* -EBUSY if a register no longer holds the programmed value. */
[[nodiscard]] int msr_claim_verify(const struct msr_claim *claim, const struct msr_port *port);
/* Restores the registers that are unchanged. If the CPU is offline, the claim stays acquired. */
int msr_claim_release(struct msr_claim *claim, const struct msr_port *port);

/* Finds the slots that exist, and those that are unused. It writes no register. */
[[nodiscard]] int msr_survey_slots(const struct msr_port *port, const struct msr_features *features,
				   const struct pmu_registers *registers,
				   struct slot_survey *survey);
