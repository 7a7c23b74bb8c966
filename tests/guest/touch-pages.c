/* touch-pages COUNT: takes COUNT page faults, in little memory. */
#include <err.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

/* Fewer than a huge page holds, so that each one faults. */
#define PAGES 256

int main(int argc, char **argv)
{
	size_t page_size = (size_t)sysconf(_SC_PAGESIZE);
	unsigned long count = argc == 2 ? strtoul(argv[1], nullptr, 10) : 0;

	if (count == 0)
		errx(2, "usage: touch-pages COUNT");

	char *memory = mmap(nullptr, PAGES * page_size, PROT_READ | PROT_WRITE,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		err(1, "mmap");

	for (unsigned long i = 0; i < count; i++) {
		if (i % PAGES == 0 && madvise(memory, PAGES * page_size, MADV_DONTNEED) < 0)
			err(1, "madvise");
		((volatile char *)memory)[i % PAGES * page_size] = 1;
	}
	return 0;
}
