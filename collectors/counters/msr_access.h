/* Access to a CPU's model-specific registers. */
#pragma once

#include <stdint.h>

struct cpuid_leaf {
	uint32_t eax, ebx, ecx, edx;
};

/* Failures are negative errnos: -ENODEV for a CPU that is offline, -EIO for a refused access. */
struct msr_access {
	/* Returns a handle. */
	int (*open)(int cpu);
	int (*read)(int handle, uint32_t address, uint64_t *value);
	int (*write)(int handle, uint32_t address, uint64_t value);
	int (*close)(int handle);
	/* Zeros for a leaf that the CPU lacks. */
	struct cpuid_leaf (*cpuid)(uint32_t leaf);
};

/* Through /dev/cpu/N/msr. */
extern const struct msr_access msr_device;

/* One CPU's registers. The handle is negative while it is closed. */
struct msr_port {
	const struct msr_access *access;
	int handle;
};

[[nodiscard]] int msr_port_open(struct msr_port *port, const struct msr_access *access, int cpu);
void msr_port_close(struct msr_port *port);
[[nodiscard]] int msr_read(const struct msr_port *port, uint32_t address, uint64_t *value);
[[nodiscard]] int msr_write(const struct msr_port *port, uint32_t address, uint64_t value);
