#include "collectors/counters/msr_check.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

#include "collectors/counters/msr_claim.h"

#define USE_PERF "use --backend perf"
/* Retired instructions in user mode, on every x86 CPU, and not enabled. */
constexpr uint64_t TEST_SELECT = 0x100c0;

static bool file_contains(const struct sysroot *root, const char *path, const char *substring)
{
	AUTO_FREE char *text = nullptr;

	return sysroot_read(root, &text, "%s", path) == 0 && strstr(text, substring);
}

static int check_kernel(const struct sysroot *root, struct error *error)
{
	const char *lockdown = "sys/kernel/security/lockdown";

	if (file_contains(root, "proc/sys/kernel/nmi_watchdog", "1"))
		return FAIL(error, -EBUSY,
			    "the NMI watchdog holds a counter, and may move to any other; turn it "
			    "off with 'sysctl kernel.nmi_watchdog=0', or " USE_PERF);
	if (file_contains(root, lockdown, "[integrity]") ||
	    file_contains(root, lockdown, "[confidentiality]"))
		return FAIL(error, -EPERM,
			    "kernel lockdown forbids MSR writes; boot without Secure Boot and "
			    "lockdown=, or " USE_PERF);
	if (file_contains(root, "sys/module/msr/parameters/allow_writes", "off"))
		return FAIL(error, -EPERM,
			    "the msr module has allow_writes=off; write 'on' to "
			    "/sys/module/msr/parameters/allow_writes, or " USE_PERF);
	return 0;
}

static int describe_open_error(int code, int cpu, struct error *error)
{
	if (code == -ENODEV)
		return FAIL(error, code,
			    "there is no /dev/cpu/%d/msr; load the module with 'modprobe msr'. The "
			    "service also needs the drop-in use-msr.conf",
			    cpu);
	if (code == -EPERM || code == -EACCES)
		return FAIL(error, code,
			    "opening /dev/cpu/%d/msr needs CAP_SYS_RAWIO and write permission; run "
			    "as root, or give the service the drop-in use-msr.conf",
			    cpu);
	return FAIL(error, code, "cannot open /dev/cpu/%d/msr: %s", cpu, strerror(-code));
}

/* -ENXIO if the register accepts a write but reads back another value. */
static int test_select(const struct msr_port *port, const struct msr_select *select)
{
	uint64_t old, value;
	int r = msr_read(port, select->address, &old);

	r = r ?: msr_write(port, select->address, TEST_SELECT);
	if (r < 0)
		return r;
	r = msr_read(port, select->address, &value);
	r = msr_write(port, select->address, old & ~select->interrupt) ?: r;
	return r == 0 && value != TEST_SELECT ? -ENXIO : r;
}

static int check_registers(const struct msr_port *port, const struct msr_features *features,
			   const struct pmu_registers *registers, struct error *error)
{
	struct slot_survey survey;
	struct msr_select select;
	int r = msr_survey_slots(port, features, registers, &survey);

	if (r == 0 && !(survey.all & GENERAL_SLOTS))
		return FAIL(error, -ENXIO,
			    "this CPU has no counter registers, as in a virtual machine without a "
			    "PMU; give it one, or " USE_PERF " for software events");
	if (r == 0 && !(survey.free & GENERAL_SLOTS))
		return FAIL(error, -EBUSY,
			    "every general counter is in use; stop the tool that holds them. If a "
			    "killed miniprofd left them enabled, clear them as msr.md describes");
	if (r == 0 && msr_get_select(registers, __builtin_ctzll(survey.free), &select))
		r = test_select(port, &select);
	if (r == -ENXIO)
		return FAIL(error, r,
			    "the counter registers read back zero, as in a virtual machine without "
			    "a PMU; give it one, or " USE_PERF " for software events");
	/* check_kernel() misses this if the user may not read its two files. */
	if (r == -EPERM)
		return FAIL(error, r,
			    "the kernel forbids MSR writes; check that "
			    "/sys/kernel/security/lockdown says [none] and "
			    "/sys/module/msr/parameters/allow_writes is not off, or " USE_PERF);
	if (r < 0)
		return FAIL(error, r, "cannot use the counter registers: %s; " USE_PERF,
			    strerror(-r));
	return 0;
}

int msr_check_support(const struct msr_access *access, const struct sysroot *root,
		      struct msr_features *features, struct error *error)
{
	AUTO(msr_port_close) struct msr_port port = { .handle = -1 };
	AUTO(cpu_model_clear) struct cpu_model model = {};
	AUTO(idset_clear) struct idset online = {};
	char name[] = "cpu";
	struct pmu core = { .name = name, .type = PERF_TYPE_RAW, .kind = PMU_CORE };
	struct pmu_registers registers;

	cpu_model_read(&model, root);
	pmu_registers_init(&registers, &core, &model);
	if (!msr_has_registers(&registers))
		return FAIL(error, -EOPNOTSUPP,
			    "this is not an Intel or AMD x86 CPU whose counter registers are "
			    "known; " USE_PERF);
	int r = check_kernel(root, error);
	if (r < 0)
		return r;
	if (topology_read_online(root, &online) < 0 || idset_is_empty(&online))
		return FAIL(error, -ENOENT, "cannot read the list of online CPUs; mount /sys");
	r = msr_port_open(&port, access, idset_next(&online, 0));
	if (r < 0)
		return describe_open_error(r, idset_next(&online, 0), error);
	*features = msr_features_read(access, model.vendor);
	return check_registers(&port, features, &registers, error);
}
