#include "collectors/counters/msr_claim.h"

#include <errno.h>

void msr_claim_init(struct msr_claim *claim, const struct msr_features *features,
		    const struct pmu_registers *registers)
{
	uint64_t slots = msr_get_slots(features, registers);
	struct msr_select select;

	*claim = (struct msr_claim){};
	if (registers->pmu->kind == PMU_CORE)
		claim->global_control = features->global_control;
	for (int slot = 0; slot < FIRST_FIXED_SLOT; slot++)
		if (slots & SLOT_BIT(slot) && msr_get_select(registers, slot, &select))
			*APPEND(claim->selects, claim->select_count) = select;
}

void msr_claim_clear(struct msr_claim *claim)
{
	free(claim->entries);
	free(claim->selects);
}

/* Returns 1 if any enabled counter, of any user, uses offcore register `index`. */
static int is_offcore_in_use(const struct msr_claim *claim, const struct msr_port *port, int index)
{
	ARRAY_FOREACH(select, claim->selects, claim->select_count) {
		uint64_t value;
		int r = msr_read(port, select->address, &value);

		if (r < 0 && r != -EIO)
			return r;
		if (r == 0 && value & select->enable && msr_get_offcore_index(value) == index)
			return 1;
	}
	return 0;
}

/* Shares a register that already holds offcore_value, or else acquires an unused one. */
static int acquire_offcore(const struct msr_claim *claim, struct msr_claim_entry *entry,
			   const struct msr_port *port)
{
	struct msr_program *program = &entry->program;
	uint64_t values[OFFCORE_REGISTERS];
	int r;

	for (int index = 0; index < OFFCORE_REGISTERS; index++) {
		r = msr_read(port, OFFCORE_ADDRESS(index), &values[index]);
		program->value = program->offcore_selects[index];
		if (r < 0 || values[index] == program->offcore_value)
			return r;
	}
	for (int index = 0; index < OFFCORE_REGISTERS; index++) {
		r = is_offcore_in_use(claim, port, index);
		if (r > 0)
			continue;
		r = r ?: msr_write(port, OFFCORE_ADDRESS(index), program->offcore_value);
		program->value = program->offcore_selects[index];
		entry->saved_offcore = values[index];
		entry->offcore_written = r == 0;
		return r;
	}
	return -EBUSY;
}

static int release_offcore(const struct msr_claim *claim, struct msr_claim_entry *entry,
			   const struct msr_port *port)
{
	int index = msr_get_offcore_index(entry->program.value);
	uint64_t value;
	int r = is_offcore_in_use(claim, port, index);

	if (r == 0)
		r = msr_read(port, OFFCORE_ADDRESS(index), &value);
	if (r == 0 && value == entry->program.offcore_value)
		r = msr_write(port, OFFCORE_ADDRESS(index), entry->saved_offcore);
	entry->offcore_written = r == -ENODEV;
	return r < 0 ? r : 0;
}

/* -EBUSY if an enable bit is set. perf and the watchdog leave the other bits set after use. */
static int read_free_select(const struct msr_port *port, const struct msr_select *select,
			    uint64_t *value)
{
	int r = msr_read(port, select->address, value);

	return r == 0 && *value & select->enable ? -EBUSY : r;
}

static int acquire_entry(const struct msr_claim *claim, struct msr_claim_entry *entry,
			 const struct msr_port *port)
{
	const struct msr_select *select = &entry->program.select;
	uint64_t old;
	int r = read_free_select(port, select, &old);

	if (r == 0 && entry->program.is_offcore)
		r = acquire_offcore(claim, entry, port);
	if (r < 0)
		return r;
	/* A stale interrupt bit is not restored. perf sets its own each time. */
	entry->saved_select = old & select->mask & ~select->interrupt;
	r = msr_write(port, select->address, (old & ~select->mask) | entry->program.value);
	entry->select_written = r == 0;
	return r;
}

static int release_select(struct msr_claim *claim, struct msr_claim_entry *entry,
			  const struct msr_port *port)
{
	const struct msr_select *select = &entry->program.select;
	uint64_t value;
	int r = msr_read(port, select->address, &value);

	if (r == 0 && (value & select->mask) == entry->program.value)
		r = msr_write(port, select->address, (value & ~select->mask) | entry->saved_select);
	else if (r == 0 && value & select->enable)
		/* The slot's new user needs the global enable too. */
		claim->global_written &= ~SLOT_BIT(entry->program.slot);
	entry->select_written = r == -ENODEV;
	return r;
}

static uint64_t get_global_bits(const struct msr_claim *claim)
{
	uint64_t bits = 0;

	for (size_t i = 0; i < claim->count; i++)
		bits |= SLOT_BIT(claim->entries[i].program.slot);
	return bits;
}

static int acquire_global(struct msr_claim *claim, const struct msr_port *port)
{
	uint64_t bits = get_global_bits(claim), old;
	int r = msr_read(port, claim->global_control, &old);

	if (r < 0 || (old & bits) == bits)
		return r;
	r = msr_write(port, claim->global_control, old | bits);
	if (r == 0)
		claim->global_written = bits & ~old;
	return r;
}

static int release_global(struct msr_claim *claim, const struct msr_port *port)
{
	uint64_t value;
	int r = msr_read(port, claim->global_control, &value);

	r = r ?: msr_write(port, claim->global_control, value & ~claim->global_written);
	if (r != -ENODEV)
		claim->global_written = 0;
	return r;
}

int msr_claim_release(struct msr_claim *claim, const struct msr_port *port)
{
	/* If an access to one register fails, the others are still restored. */
	for (size_t i = claim->count; i-- > 0;) {
		struct msr_claim_entry *entry = &claim->entries[i];

		if (entry->select_written && release_select(claim, entry, port) == -ENODEV)
			return -ENODEV;
		if (entry->offcore_written && release_offcore(claim, entry, port) == -ENODEV)
			return -ENODEV;
	}
	if (claim->global_written && release_global(claim, port) == -ENODEV)
		return -ENODEV;
	claim->acquired = false;
	return 0;
}

int msr_claim_acquire(struct msr_claim *claim, const struct msr_port *port)
{
	int r = 0;

	claim->acquired = true;
	for (size_t i = 0; r == 0 && i < claim->count; i++)
		r = acquire_entry(claim, &claim->entries[i], port);
	if (r == 0 && claim->global_control)
		r = acquire_global(claim, port);
	return r < 0 ? msr_claim_release(claim, port) ?: r : 0;
}

static int verify_register(const struct msr_port *port, uint32_t address, uint64_t mask,
			   uint64_t expected)
{
	uint64_t value;
	int r = msr_read(port, address, &value);

	return r == 0 && (value & mask) != expected ? -EBUSY : r;
}

int msr_claim_verify(const struct msr_claim *claim, const struct msr_port *port)
{
	uint64_t bits = get_global_bits(claim);
	int r = 0;

	for (size_t i = 0; r == 0 && i < claim->count; i++) {
		const struct msr_program *program = &claim->entries[i].program;
		int index = msr_get_offcore_index(program->value);

		r = verify_register(port, program->select.address, program->select.mask,
				    program->value);
		if (r == 0 && program->is_offcore)
			r = verify_register(port, OFFCORE_ADDRESS(index), UINT64_MAX,
					    program->offcore_value);
	}
	if (r == 0 && claim->global_control)
		r = verify_register(port, claim->global_control, bits, bits);
	return r;
}

int msr_survey_slots(const struct msr_port *port, const struct msr_features *features,
		     const struct pmu_registers *registers, struct slot_survey *survey)
{
	uint64_t slots = msr_get_slots(features, registers);

	*survey = (struct slot_survey){};
	for (int slot = 0; slot < SLOT_COUNT; slot++) {
		struct msr_select select;
		uint64_t value;

		if (!(slots & SLOT_BIT(slot)) || !msr_get_select(registers, slot, &select))
			continue;
		int r = read_free_select(port, &select, &value);
		if (r == -EIO)
			continue;
		if (r < 0 && r != -EBUSY)
			return r;
		survey->all |= SLOT_BIT(slot);
		if (r == 0)
			survey->free |= SLOT_BIT(slot);
	}
	return 0;
}
