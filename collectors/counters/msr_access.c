#include "collectors/counters/msr_access.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>
#ifdef __x86_64__
#include <cpuid.h>
#endif

#include "common/memory.h"

static int open_device(int cpu)
{
	AUTO_FREE char *path = xasprintf("/dev/cpu/%d/msr", cpu);
	int fd = open(path, O_RDWR | O_CLOEXEC);

	if (fd >= 0)
		return fd;
	/* The device node is removed when its CPU goes offline. */
	return errno == ENOENT || errno == ENXIO ? -ENODEV : -errno;
}

static int check_transfer(ssize_t length)
{
	if (length < 0)
		return errno == ENXIO ? -ENODEV : -errno;
	return length == sizeof(uint64_t) ? 0 : -EIO;
}

static int read_device(int handle, uint32_t address, uint64_t *value)
{
	return check_transfer(pread(handle, value, sizeof(*value), address));
}

static int write_device(int handle, uint32_t address, uint64_t value)
{
	return check_transfer(pwrite(handle, &value, sizeof(value), address));
}

static struct cpuid_leaf read_cpuid([[maybe_unused]] uint32_t leaf)
{
	struct cpuid_leaf result = {};

#ifdef __x86_64__
	__get_cpuid_count(leaf, 0, &result.eax, &result.ebx, &result.ecx, &result.edx);
#endif
	return result;
}

const struct msr_access msr_device = {
	.open = open_device,
	.read = read_device,
	.write = write_device,
	.close = close,
	.cpuid = read_cpuid,
};

int msr_port_open(struct msr_port *port, const struct msr_access *access, int cpu)
{
	*port = (struct msr_port){ access, access->open(cpu) };
	return port->handle < 0 ? port->handle : 0;
}

void msr_port_close(struct msr_port *port)
{
	if (port->handle >= 0)
		port->access->close(port->handle);
	port->handle = -1;
}

int msr_read(const struct msr_port *port, uint32_t address, uint64_t *value)
{
	return port->access->read(port->handle, address, value);
}

int msr_write(const struct msr_port *port, uint32_t address, uint64_t value)
{
	return port->access->write(port->handle, address, value);
}
