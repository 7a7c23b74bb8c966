/* The model of the machine's first CPU. */
#pragma once

#include "common/sysroot.h"

enum cpu_vendor {
	CPU_VENDOR_UNKNOWN,
	CPU_VENDOR_INTEL,
	/* With Hygon, which has the same counters. */
	CPU_VENDOR_AMD,
	/* Any implementer of the architecture. */
	CPU_VENDOR_ARM,
};

struct cpu_model {
	enum cpu_vendor vendor;
	/* x86. */
	unsigned family;
	unsigned model;
	/* Arm. */
	unsigned implementer;
	unsigned part;
	/* Separated by spaces, or nullptr. */
	char *flags;
};

/* Fields that proc/cpuinfo lacks are 0, as are all fields if it is unreadable. */
void cpu_model_read(struct cpu_model *model, const struct sysroot *root);
void cpu_model_clear(struct cpu_model *model);
bool cpu_model_has_flag(const struct cpu_model *model, const char *flag);
