#include "collectors/system/hotplug.h"

#include <errno.h>
#include <linux/netlink.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

constexpr int KERNEL_GROUP = 1;

int hotplug_open(void)
{
	struct sockaddr_nl address = { .nl_family = AF_NETLINK, .nl_groups = KERNEL_GROUP };
	int fd = socket(AF_NETLINK, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC,
			NETLINK_KOBJECT_UEVENT);

	if (fd < 0)
		return -errno;
	if (bind(fd, (struct sockaddr *)&address, sizeof(address)) == 0)
		return fd;
	int r = -errno;
	close(fd);
	return r;
}

bool hotplug_read(int fd, struct idset *offline_cpus)
{
	static const char device[] = "@/devices/system/cpu/cpu";
	bool changed = false;
	/* Only the first line matters: "offline@/devices/system/cpu/cpu3". */
	char uevent[128] = "";

	while (recv(fd, uevent, sizeof(uevent) - 1, 0) >= 0 || errno == ENOBUFS) {
		const char *path = strstr(uevent, device);
		unsigned long cpu = path ? strtoul(path + strlen(device), nullptr, 10) : 0;

		changed |= path || strstr(uevent, "@/devices/system/node/");
		if (path && strncmp(uevent, "offline@", 8) == 0 && cpu <= IDSET_LARGEST_ID)
			idset_add(offline_cpus, (int)cpu);
		memset(uevent, 0, sizeof(uevent));
	}
	return changed;
}
