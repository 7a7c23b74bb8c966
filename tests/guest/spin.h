#pragma once

#include <err.h>

/* Runs an even, positive number of instructions in a loop of two. */
static inline void spin(unsigned long instructions)
{
	unsigned long turns = instructions / 2;

#if defined(__aarch64__)
	__asm__ volatile("1: subs %0, %0, #1; b.ne 1b" : "+r"(turns) : : "cc");
#elif defined(__x86_64__)
	__asm__ volatile("1: dec %0; jnz 1b" : "+r"(turns) : : "cc");
#else
	errx(1, "no loop of %lu turns is written for this architecture", turns);
#endif
}
