/* churn MIB: holds that much memory, and frees and allocates a little of it until it is killed. */
#include <err.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define MIB (1UL << 20)

int main(int argc, char **argv)
{
	size_t size = argc == 2 ? strtoul(argv[1], nullptr, 10) * MIB : 0;

	if (size == 0)
		errx(2, "usage: churn MIB");

	char *memory = mmap(nullptr, size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
	if (memory == MAP_FAILED)
		err(1, "mmap");

	for (;;) {
		if (madvise(memory, MIB, MADV_DONTNEED) < 0)
			err(1, "madvise");
		memset(memory, 1, MIB);
	}
}
