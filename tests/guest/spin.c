/* spin COUNT: runs COUNT instructions in a loop of two. */
#include "tests/guest/spin.h"

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv)
{
	unsigned long count = argc == 2 ? strtoul(argv[1], nullptr, 10) : 0;

	if (count < 2) {
		fputs("usage: spin COUNT\n", stderr);
		return 2;
	}
	spin(count);
	return 0;
}
