#include "tests/unit/sim_msr.h"

#include <setjmp.h>
#include <stdarg.h>

#include <cmocka.h>
#include <errno.h>
#include <string.h>

#define ENABLE (UINT64_C(1) << 22)
#define INTERRUPT (UINT64_C(1) << 20)
#define FIXED_COUNTERS 3
/* The fixed counters are narrower here, so that using the wrong width shows. */
#define GENERAL_MASK ((UINT64_C(1) << 48) - 1)
#define FIXED_MASK ((UINT64_C(1) << 40) - 1)

struct cell {
	int cpu;
	uint32_t address;
	bool is_counter;
	uint64_t value;
	/* The bits that belong to another tool. */
	uint64_t foreign;
};

struct sim_faults sim_faults;
unsigned sim_accesses, sim_writes, sim_open_handles;
static enum sim_family family;
static struct cell cells[128];
static size_t cell_count;

static int slot_count(enum sim_unit unit)
{
	if (unit == SIM_CORE)
		return family == SIM_10H || family == SIM_INTEL ? 4 : 6;
	if (unit == SIM_L3)
		return family == SIM_ZEN || family == SIM_ZEN_V2 ? 6 : 0;
	return family == SIM_10H || family == SIM_INTEL ? 0 : 4;
}

uint32_t sim_select(enum sim_unit unit, int slot)
{
	static const uint32_t bases[] = { 0xc0010200, 0xc0010230, 0xc0010240 };

	if (family == SIM_INTEL)
		return slot >= SIM_FIXED(0) ? SIM_FIXED_CONTROL : 0x186 + (uint32_t)slot;
	return family == SIM_10H ? 0xc0010000 + (uint32_t)slot : bases[unit] + 2 * (uint32_t)slot;
}

static uint32_t counter_of(enum sim_unit unit, int slot)
{
	if (family == SIM_INTEL)
		return (uint32_t)(slot >= SIM_FIXED(0) ? 0x309 + slot - SIM_FIXED(0) : 0xc1 + slot);
	return sim_select(unit, slot) + (family == SIM_10H ? 4 : 1);
}

uint32_t sim_global_control(void)
{
	return family == SIM_INTEL ? 0x38f : family == SIM_ZEN_V2 ? 0xc0000301 : 0;
}

static struct cell *find(int cpu, uint32_t address)
{
	for (struct cell *cell = cells; cell < cells + cell_count; cell++)
		if (cell->address == address && (cell->cpu == cpu || cell->cpu < 0))
			return cell;
	return nullptr;
}

uint64_t *sim_register(int cpu, uint32_t address)
{
	struct cell *cell = find(cpu, address);

	return cell ? &cell->value : nullptr;
}

static void add(int cpu, uint32_t address, uint64_t counter_mask)
{
	cells[cell_count++] = (struct cell){ cpu, address, counter_mask != 0,
					     counter_mask ? counter_mask - 100 : 0, 0 };
}

static void add_unit(int cpu, enum sim_unit unit)
{
	for (int slot = 0; slot < slot_count(unit); slot++) {
		add(cpu, sim_select(unit, slot), 0);
		add(cpu, counter_of(unit, slot), GENERAL_MASK);
	}
}

void sim_reset(enum sim_family requested)
{
	family = requested;
	cell_count = sim_accesses = sim_writes = sim_open_handles = 0;
	sim_faults = (struct sim_faults){};
	add_unit(-1, SIM_L3);
	add_unit(-1, SIM_FABRIC);
	for (int cpu = 0; cpu < SIM_CPUS; cpu++) {
		add_unit(cpu, SIM_CORE);
		if (sim_global_control())
			add(cpu, sim_global_control(), 0);
		if (family != SIM_INTEL)
			continue;
		add(cpu, SIM_FIXED_CONTROL, 0);
		add(cpu, 0x1a6, 0);
		add(cpu, 0x1a7, 0);
		for (int i = 0; i < FIXED_COUNTERS; i++)
			add(cpu, counter_of(SIM_CORE, SIM_FIXED(i)), FIXED_MASK);
	}
}

static uint64_t select_mask(int slot)
{
	return slot >= SIM_FIXED(0) ? UINT64_C(0xf) << 4 * (slot - SIM_FIXED(0)) : UINT64_MAX;
}

void sim_steal(int cpu, int slot)
{
	struct cell *select = find(cpu, sim_select(SIM_CORE, slot));
	struct cell *global = find(cpu, sim_global_control());
	uint64_t value = slot >= SIM_FIXED(0) ? 0xbbb & select_mask(slot) : 0x5300c4;

	select->value = (select->value & ~select_mask(slot)) | value;
	select->foreign |= select_mask(slot);
	*sim_register(cpu, counter_of(SIM_CORE, slot)) = 0x80000001;
	if (global) {
		global->value |= UINT64_C(1) << slot;
		global->foreign |= UINT64_C(1) << slot;
	}
}

void sim_give_back(int cpu, int slot)
{
	struct cell *select = find(cpu, sim_select(SIM_CORE, slot));
	struct cell *global = find(cpu, sim_global_control());

	select->value &= ~(slot >= SIM_FIXED(0) ? select_mask(slot) : ENABLE);
	select->foreign &= ~select_mask(slot);
	if (global)
		global->foreign &= ~(UINT64_C(1) << slot);
}

static bool globally_on(int cpu, int slot)
{
	return !sim_global_control() || *sim_register(cpu, sim_global_control()) >> slot & 1;
}

static bool sees_offcore(int cpu, uint64_t select, uint64_t response)
{
	return ((select & 0xffff) == 0x01b7 && *sim_register(cpu, 0x1a6) == response) ||
	       ((select & 0xffff) == 0x01bb && *sim_register(cpu, 0x1a7) == response);
}

static bool l3_sees_all(uint64_t select)
{
	uint64_t sources = family == SIM_ZEN ? 0xff0f000000000000 : 0x0300c00000000000;

	return (select & 0xffffff0000000000) == sources;
}

static bool is_merged(int cpu, int slot)
{
	return slot % 2 == 0 && globally_on(cpu, slot + 1) &&
	       *sim_register(cpu, sim_select(SIM_CORE, slot + 1)) == 0xf004000ff;
}

static bool slot_sees(int cpu, enum sim_unit unit, int slot, uint64_t event, bool in_kernel,
		      uint64_t response)
{
	uint64_t select = *sim_register(cpu, sim_select(unit, slot));
	bool matches = (select & 0x3fff00ffff) == event;

	if (!(select & ENABLE))
		return false;
	if (unit != SIM_CORE)
		return matches && (unit != SIM_L3 || l3_sees_all(select));
	if (!globally_on(cpu, slot) || !(select >> (in_kernel ? 17 : 16) & 1))
		return false;
	if (response)
		return sees_offcore(cpu, select, response);
	if ((family == SIM_ZEN || family == SIM_ZEN_V2) && (event & 0xff) == 0x03)
		return matches && is_merged(cpu, slot);
	return matches;
}

static void count_up(uint64_t *counter, uint64_t count, uint64_t mask)
{
	*counter = (*counter + count) & mask;
}

void sim_happen(int cpu, enum sim_unit unit, uint64_t event, bool in_kernel, uint64_t response,
		uint64_t count)
{
	static const uint64_t fixed_events[FIXED_COUNTERS] = { 0xc0, 0x3c, 0x300 };

	for (int slot = 0; slot < slot_count(unit); slot++)
		if (slot_sees(cpu, unit, slot, event, in_kernel, response))
			count_up(sim_register(cpu, counter_of(unit, slot)), count, GENERAL_MASK);
	for (int i = 0; family == SIM_INTEL && i < FIXED_COUNTERS; i++)
		if (event == fixed_events[i] && globally_on(cpu, SIM_FIXED(i)) &&
		    *sim_register(cpu, SIM_FIXED_CONTROL) >> (4 * i + !in_kernel) & 1)
			count_up(sim_register(cpu, counter_of(unit, SIM_FIXED(i))), count,
				 FIXED_MASK);
}

uint64_t sim_controls_digest(void)
{
	uint64_t digest = 0;

	for (size_t i = 0; i < cell_count; i++)
		if (!cells[i].is_counter)
			digest = digest * 1000003 + cells[i].value;
	return digest;
}

static int sim_open(int cpu)
{
	if (sim_faults.open_error || sim_faults.offline[cpu])
		return sim_faults.open_error ?: -ENODEV;
	sim_open_handles++;
	return cpu;
}

static int sim_close(int)
{
	sim_open_handles--;
	return 0;
}

static int sim_read(int cpu, uint32_t address, uint64_t *value)
{
	const struct cell *cell = find(cpu, address);

	sim_accesses++;
	if (sim_faults.offline[cpu] || !cell)
		return sim_faults.offline[cpu] ? -ENODEV : -EIO;
	*value = sim_faults.reads_zero ? 0 : cell->value;
	return 0;
}

static int sim_write(int cpu, uint32_t address, uint64_t value)
{
	struct cell *cell = find(cpu, address);

	sim_accesses++;
	sim_writes++;
	if (sim_faults.offline[cpu] || sim_faults.write_error)
		return sim_faults.write_error ?: -ENODEV;
	if (!cell || cell->is_counter) {
		fail_msg("write to %#x, which controls no counter", address);
		return -EIO;
	}
	if (cell->foreign == UINT64_MAX || (cell->value ^ value) & cell->foreign)
		fail_msg("write to another tool's part of %#x", address);
	if (address == SIM_FIXED_CONTROL)
		assert_int_equal(value & ~cell->foreign & 0x8888, 0);
	else if (address != 0x1a6 && address != 0x1a7)
		assert_int_equal(value & INTERRUPT, 0);
	cell->value = value;
	return 0;
}

static struct cpuid_leaf sim_cpuid(uint32_t leaf)
{
	/* Version 4, with 4 general counters of 48 bits and 3 fixed ones of 40. */
	if (family == SIM_INTEL && leaf == 0xa)
		return (struct cpuid_leaf){ .eax = 0x07300404, .edx = 40 << 5 | FIXED_COUNTERS };
	return (struct cpuid_leaf){ .eax = family == SIM_ZEN_V2 && leaf == 0x80000022 };
}

const struct msr_access sim_access = { sim_open, sim_read, sim_write, sim_close, sim_cpuid };
