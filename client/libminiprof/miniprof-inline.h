/*
 * What the macros of miniprof.h expand to. Nothing here is for direct use, but all of it is
 * compiled into applications, and so is part of the library's binary interface.
 */
#ifndef MINIPROF_H
#error "Include <miniprof.h> instead."
#endif

#ifdef __cplusplus
#define MINIPROF_EXTERN_ extern "C"
#else
#define MINIPROF_EXTERN_ extern
#endif

/* Ends a macro that is used outside functions, and takes the user's semicolon. */
#define MINIPROF_END_ struct miniprof_end_

#ifdef MINIPROF_DISABLE

#define MINIPROF_FUNCTION_(declaration, nothing)                                                   \
	static inline declaration                                                                  \
	{                                                                                          \
		nothing;                                                                           \
	}
#define MINIPROF_DECLARE_COUNTER_(counter) MINIPROF_END_
#define MINIPROF_DEFINE_COUNTER_(counter, name) MINIPROF_END_
#define MINIPROF_ADD_(counter, amount) ((void)(amount))
#define MINIPROF_DECLARE_VARIABLE_(type, variable) MINIPROF_EXTERN_ type variable
#define MINIPROF_DEFINE_VARIABLE_(type, variable, name, gauge)                                     \
	MINIPROF_DECLARE_VARIABLE_(type, variable);                                                \
	type variable = 0
#define MINIPROF_SCOPE_(name, options, number) ((void)0)
#define MINIPROF_MEASURE_(name, options, ...)                                                      \
	__extension__({                                                                            \
		__VA_ARGS__;                                                                       \
		(void)0;                                                                           \
	})
#define MINIPROF_BEGIN_(span, name, options) ((void)0)
#define MINIPROF_ON_SPAN_(function, span) ((void)0)

#else

#if defined(__LP64__) && (defined(__x86_64__) || defined(__AARCH64EL__)) && __has_include(<sys/rseq.h>)
#include <sys/rseq.h>
#define MINIPROF_RSEQ_ 1
#else
#define MINIPROF_RSEQ_ 0
#endif

#define MINIPROF_API_ MINIPROF_EXTERN_ __attribute__((visibility("default")))
#define MINIPROF_INLINE_ static inline __attribute__((always_inline, unused))
#define MINIPROF_UNLIKELY_(condition) __builtin_expect(!!(condition), 0)
#define MINIPROF_GET_(object) __atomic_load_n(&(object), __ATOMIC_RELAXED)
#define MINIPROF_FUNCTION_(declaration, nothing) MINIPROF_API_ declaration;

/* The largest page that the architecture has. */
#if defined(__x86_64__) || defined(__i386__)
#define MINIPROF_PAGE_ 4096
#else
#define MINIPROF_PAGE_ 65536
#endif
/* From a cell of one CPU to the same cell of the next. */
#define MINIPROF_STRIDE_BITS_ 12
#define MINIPROF_STRIDE_ (1 << MINIPROF_STRIDE_BITS_)
/* CPUs past these take the slow path. */
#define MINIPROF_FAST_CPUS_ 1024
#define MINIPROF_MAX_EVENTS_ 8

/* A counter uses only `count`. A sampled region's calls keep in `sum` the last one to skip. */
struct miniprof_cell_ {
	uint64_t count;
	uint64_t sum;
};

/* Below, a cell is given by the address of CPU 0's copy. This one is above every limit. */
#define MINIPROF_NO_CELL_ (UINTPTR_MAX - MINIPROF_STRIDE_)

struct miniprof_counter_ {
	uintptr_t cell;
	const char *name;
	bool registered;
};

/* What the source says about a region. The compiler folds it away. */
struct miniprof_form_ {
	const char *name;
	const char *share_of;
	const char *events;
	uint32_t one_in;
	bool histogram;
	bool fenced;
};

/* What the library gave a region at its first use. A late thread may store the same again. */
struct miniprof_site_ {
	bool registered;
	bool histogram;
	/* The number of its list of events, or -1 if that cannot be counted. */
	int group;
	const char *events;
	uintptr_t calls;
	uintptr_t cells[MINIPROF_MAX_EVENTS_];
};

struct miniprof_reading_ {
	/* The kernel's id for the group, or 0 if it could not be read. */
	uint64_t id;
	/* Nanoseconds for which it was enabled but not counting. */
	uint64_t missed;
	uint64_t counts[MINIPROF_MAX_EVENTS_];
};

struct miniprof_span_ {
	struct miniprof_site_ *site;
	struct miniprof_form_ form;
	bool running;
	uint64_t start;
	struct miniprof_reading_ reading;
};

MINIPROF_API_ bool miniprof_regions_off_;
/* Cells below a CPU's limit have memory for that CPU. */
MINIPROF_API_ uintptr_t miniprof_limits_[MINIPROF_FAST_CPUS_];

MINIPROF_API_ void miniprof_register_counter_(struct miniprof_counter_ *counter);
MINIPROF_API_ bool miniprof_register_region_(struct miniprof_site_ *site,
					     const struct miniprof_form_ *form);
MINIPROF_API_ void miniprof_register_variable_(void *page, const char *name, bool gauge);
MINIPROF_API_ void miniprof_unregister_variable_(void *page);
MINIPROF_API_ void miniprof_add_slowly_(struct miniprof_counter_ *counter, uint64_t amount);
MINIPROF_API_ struct miniprof_cell_ *miniprof_commit_slowly_(uintptr_t cell, uint64_t count,
							     uint64_t sum);
MINIPROF_API_ void miniprof_begin_events_(const struct miniprof_site_ *site,
					  struct miniprof_reading_ *start);
MINIPROF_API_ void miniprof_end_events_(const struct miniprof_site_ *site,
					const struct miniprof_reading_ *start);
MINIPROF_API_ uint64_t miniprof_clock_(void);

/* The assembly is laid out by hand. */
/* clang-format off */
#if MINIPROF_RSEQ_

/*
 * A restartable sequence runs from label 1 to label 2, and its last instruction is its only store
 * to the cell. If the thread is preempted or signalled in it, the kernel resumes at label 4.
 * It reads the CPU's number, which is too large without rseq, checks that the cell has memory for
 * that CPU, and leaves the address of that copy in a scratch register.
 * The "?" keeps these pieces with their function when the linker drops duplicates of it.
 */
#define MINIPROF_SEQUENCE_(signature, jump) \
	".pushsection __rseq_cs, \"aw?\"\n" \
	".balign 32\n" \
	"3: .long 0, 0\n" \
	".quad 1f, 2f - 1f, 4f\n" \
	".popsection\n" \
	".pushsection __rseq_failure, \"ax?\"\n" \
	signature "\n" \
	"4: " jump " %l[slow]\n" \
	".popsection\n"

#ifdef __x86_64__
#define MINIPROF_ENTER_ \
	MINIPROF_SEQUENCE_(".byte 0x0f, 0xb9, 0x3d\n.long 0x53053053", "jmp") \
	"leaq 3b(%%rip), %%rax\n" \
	"movq %%rax, %%fs:8(%[area])\n" \
	"1: movl %%fs:4(%[area]), %%eax\n" \
	"cmpl %[cpus], %%eax\n" \
	"jae %l[slow]\n" \
	"cmpq (%[limits], %%rax, 8), %[cell]\n" \
	"jae %l[slow]\n" \
	"shll %[shift], %%eax\n" \
	"addq %[cell], %%rax\n"
#define MINIPROF_ADD_COUNT_ \
	"addq %[count], (%%rax)\n2:\n"
#define MINIPROF_ADD_BOTH_ \
	"movq %[count], %%xmm14\n" \
	"movq %[sum], %%xmm15\n" \
	"punpcklqdq %%xmm15, %%xmm14\n" \
	"paddq (%%rax), %%xmm14\n" \
	"movdqa %%xmm14, (%%rax)\n2:\n"
#define MINIPROF_GIVE_COPY_ \
	"movq %%rax, (%[copy])\n"
#define MINIPROF_AMOUNT_ "er"
#define MINIPROF_SCRATCH_ "rax", "xmm14", "xmm15"
#else
#define MINIPROF_ENTER_ \
	MINIPROF_SEQUENCE_(".balign 4\n.inst 0xd428bc00", "b") \
	"adrp x14, 3b\n" \
	"add x14, x14, :lo12:3b\n" \
	"str x14, [%[area], 8]\n" \
	"1: ldr w16, [%[area], 4]\n" \
	"cmp w16, %[cpus]\n" \
	"b.hs %l[slow]\n" \
	"ldr x14, [%[limits], x16, lsl 3]\n" \
	"cmp %[cell], x14\n" \
	"b.hs %l[slow]\n" \
	"add x16, %[cell], x16, lsl %[shift]\n"
#define MINIPROF_ADD_COUNT_ \
	"ldr x14, [x16]\n" \
	"add x14, x14, %[count]\n" \
	"str x14, [x16]\n2:\n"
#define MINIPROF_ADD_BOTH_ \
	"ldp x14, x15, [x16]\n" \
	"add x14, x14, %[count]\n" \
	"add x15, x15, %[sum]\n" \
	"stp x14, x15, [x16]\n2:\n"
#define MINIPROF_GIVE_COPY_ \
	"str x16, [%[copy]]\n"
#define MINIPROF_AMOUNT_ "r"
/* The linker may use x16 and x17 for a far branch. */
#define MINIPROF_SCRATCH_ "x14", "x15", "x16", "x17"
#endif

/* The thread's struct rseq, which has cpu_id at 4 and rseq_cs at 8. On x86 it is relative to fs. */
MINIPROF_INLINE_ uintptr_t miniprof_rseq_area_(void)
{
	uintptr_t thread = 0;

#ifdef __aarch64__
	/* Volatile, because a coroutine can change threads inside one function. */
	__asm__ volatile("mrs %0, tpidr_el0" : "=r"(thread));
#endif
	return thread + (uintptr_t)__rseq_offset;
}

/* The kernel kills a thread whose last sequence was unloaded by dlclose(). */
MINIPROF_INLINE_ void miniprof_leave_(uintptr_t area __attribute__((unused)))
{
#if defined(__PIC__) && !defined(__PIE__) && defined(__x86_64__)
	__asm__ volatile("movq $0, %%fs:8(%0)" : : "r"(area));
#elif defined(__PIC__) && !defined(__PIE__)
	__asm__ volatile("str xzr, [%0, 8]" : : "r"(area));
#endif
}

#define MINIPROF_COMMIT_(instructions, ...) \
	__asm__ goto(MINIPROF_ENTER_ instructions : \
		     : [area] "r"(area), [cell] "r"(cell), [limits] "r"(&miniprof_limits_[0]), \
		       [cpus] "i"(MINIPROF_FAST_CPUS_), [shift] "i"(MINIPROF_STRIDE_BITS_), \
		       __VA_ARGS__ \
		     : "memory", "cc", MINIPROF_SCRATCH_ : slow)

/*
 * Adds to this CPU's copy of a cell, or returns false. Unless `copy` is NULL, it gives that copy:
 * through memory, since gcc before 13.3 miscompiles the outputs of an asm goto.
 */
MINIPROF_INLINE_ bool miniprof_try_commit_(uintptr_t cell, uint64_t count, uint64_t sum, bool both,
					   struct miniprof_cell_ **copy)
{
	uintptr_t area = miniprof_rseq_area_();

	if (both && copy)
		MINIPROF_COMMIT_(MINIPROF_ADD_BOTH_ MINIPROF_GIVE_COPY_,
				 [count] "r"(count), [sum] "r"(sum), [copy] "r"(copy));
	else if (both)
		MINIPROF_COMMIT_(MINIPROF_ADD_BOTH_, [count] "r"(count), [sum] "r"(sum));
	else if (copy)
		MINIPROF_COMMIT_(MINIPROF_ADD_COUNT_ MINIPROF_GIVE_COPY_,
				 [count] MINIPROF_AMOUNT_(count), [copy] "r"(copy));
	else
		MINIPROF_COMMIT_(MINIPROF_ADD_COUNT_, [count] MINIPROF_AMOUNT_(count));
	miniprof_leave_(area);
	return true;
slow:
	miniprof_leave_(area);
	return false;
}

#else
#define miniprof_try_commit_(cell, count, sum, both, copy) ((void)(both), (void)(copy), false)
#endif

MINIPROF_INLINE_ uint64_t miniprof_ticks_(bool fenced __attribute__((unused)))
{
#if defined(__x86_64__)
	uint64_t low, high;

	if (fenced)
		__asm__ volatile("lfence\nrdtsc\nlfence" : "=a"(low), "=d"(high) : : "memory");
	else
		__asm__ volatile("rdtsc" : "=a"(low), "=d"(high) : : "memory");
	return high << 32 | low;
#elif defined(__aarch64__)
	uint64_t ticks;

	if (fenced)
		__asm__ volatile("isb\nmrs %0, cntvct_el0\nisb" : "=r"(ticks) : : "memory");
	else
		__asm__ volatile("mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
	return ticks;
#else
	return miniprof_clock_();
#endif
}
/* clang-format on */

MINIPROF_INLINE_ uintptr_t miniprof_load_(const uintptr_t *cell)
{
	return __atomic_load_n(cell, __ATOMIC_ACQUIRE);
}

MINIPROF_INLINE_ void miniprof_add_(struct miniprof_counter_ *counter, uint64_t amount)
{
	if (MINIPROF_UNLIKELY_(
		    !miniprof_try_commit_(miniprof_load_(&counter->cell), amount, 0, false, NULL)))
		miniprof_add_slowly_(counter, amount);
}

MINIPROF_INLINE_ struct miniprof_cell_ *miniprof_count_call_(const struct miniprof_site_ *site)
{
	uintptr_t cell = MINIPROF_GET_(site->calls);
	struct miniprof_cell_ *copy;

	if (MINIPROF_UNLIKELY_(!miniprof_try_commit_(cell, 1, 0, false, &copy)))
		return miniprof_commit_slowly_(cell, 1, 0);
	return copy;
}

MINIPROF_INLINE_ void miniprof_record_(uintptr_t cell, bool histogram, uint64_t value)
{
	/* The thread moved to a CPU whose clock is behind. */
	if (MINIPROF_UNLIKELY_(value >> 63))
		value = 0;
	if (histogram)
		cell += sizeof(struct miniprof_cell_) *
			(unsigned)(63 ^ __builtin_clzll(2 * value + 1));
	if (MINIPROF_UNLIKELY_(!miniprof_try_commit_(cell, 1, value, true, NULL)))
		miniprof_commit_slowly_(cell, 1, value);
}

/* Counts a call, and says whether to measure it. A race here only moves a sample. */
MINIPROF_INLINE_ bool miniprof_sample_(const struct miniprof_site_ *site, uint64_t one_in)
{
	struct miniprof_cell_ *copy = miniprof_count_call_(site);
	uint64_t calls, mixed;

	if (MINIPROF_UNLIKELY_(!copy))
		return false;
	calls = MINIPROF_GET_(copy->count);
	/* A mark too far ahead was stored across a reset, and counts as passed. */
	if (!MINIPROF_UNLIKELY_(MINIPROF_GET_(copy->sum) - calls >= 2 * one_in))
		return false;
	/* A gap from 1 to 2n - 1, so that periodic work cannot stay in step with it. */
	mixed = (calls + (uintptr_t)copy) * UINT64_C(0x9e3779b97f4a7c15);
	mixed = (mixed ^ mixed >> 32) * UINT64_C(0xd6e8feb86659fd93);
	__atomic_store_n(&copy->sum, calls + ((mixed >> 33) * (2 * one_in - 1) >> 31),
			 __ATOMIC_RELAXED);
	return true;
}

/* The library is given copies: a span whose address never escapes can live in registers. */
MINIPROF_INLINE_ void miniprof_start_(struct miniprof_span_ *span)
{
	span->running = false;
	/* Not that it is likelier: a jump is all the cost when off, and lost in it when on. */
	if (__builtin_expect(MINIPROF_GET_(miniprof_regions_off_), 1))
		return;
	if (MINIPROF_UNLIKELY_(!__atomic_load_n(&span->site->registered, __ATOMIC_ACQUIRE))) {
		struct miniprof_form_ form = span->form;

		if (!miniprof_register_region_(span->site, &form))
			return;
		/* Or the first sample would count the dynamic linker's search for this function. */
		if (span->form.events)
			miniprof_end_events_(span->site, NULL);
	}
	if (span->form.one_in > 1 && !miniprof_sample_(span->site, span->form.one_in))
		return;
	span->running = true;
	if (span->form.events) {
		struct miniprof_reading_ reading;

		miniprof_begin_events_(span->site, &reading);
		span->reading = reading;
	} else {
		span->start = miniprof_ticks_(span->form.fenced);
	}
}

MINIPROF_INLINE_ void miniprof_stop_(struct miniprof_span_ *span)
{
	if (!span->running)
		return;
	span->running = false;
	if (span->form.events) {
		struct miniprof_reading_ reading = span->reading;

		miniprof_end_events_(span->site, &reading);
		if (span->form.one_in <= 1)
			miniprof_count_call_(span->site);
	} else {
		uint64_t now = miniprof_ticks_(span->form.fenced);

		miniprof_record_(MINIPROF_GET_(span->site->cells[0]), span->form.histogram,
				 now - span->start);
		span->start = now;
	}
}

MINIPROF_INLINE_ void miniprof_lap_(struct miniprof_span_ *span)
{
	/* Where it can, one clock reading ends this call and starts the next. */
	bool goes_on = span->running && !span->form.events && span->form.one_in <= 1 &&
		       !MINIPROF_GET_(miniprof_regions_off_);

	miniprof_stop_(span);
	if (goes_on)
		span->running = true;
	else
		miniprof_start_(span);
}

MINIPROF_INLINE_ void miniprof_cancel_(struct miniprof_span_ *span)
{
	span->running = false;
}

MINIPROF_INLINE_ struct miniprof_span_ miniprof_new_span_(struct miniprof_site_ *site,
							  const char *name, const char *function)
{
	struct miniprof_span_ span = { site,
				       { name[0] ? name : function, "", NULL, 1, true, false },
				       false,
				       0,
				       { 0, 0, { 0 } } };

	return span;
}

/* With a suffix, so that C++ can put a namespace before the name. */
#define MINIPROF_DECLARE_COUNTER_(counter)                                                         \
	MINIPROF_EXTERN_ struct miniprof_counter_ counter##_miniprof_
#define MINIPROF_DEFINE_COUNTER_(counter, name)                                                    \
	MINIPROF_DECLARE_COUNTER_(counter);                                                        \
	__attribute__((constructor)) static void miniprof_constructor_##counter(void)              \
	{                                                                                          \
		miniprof_register_counter_(&counter##_miniprof_);                                  \
	}                                                                                          \
	struct miniprof_counter_ counter##_miniprof_ = { MINIPROF_NO_CELL_, "" name, false }
#define MINIPROF_ADD_(counter, amount) miniprof_add_(&counter##_miniprof_, (uint64_t)(amount))

/*
 * A variable is the first word of a page of its own, over which the library maps shared memory.
 * It is hidden, since the dynamic linker would otherwise copy it out of that page.
 */
#define MINIPROF_DECLARE_VARIABLE_(type, variable)                                                 \
	MINIPROF_EXTERN_ type variable __attribute__((visibility("hidden")))
#define MINIPROF_DEFINE_VARIABLE_(type, variable, name, gauge)                                     \
	static type miniprof_page_##variable[MINIPROF_PAGE_ / 8] __asm__(                          \
		"miniprof_page_" #variable) __attribute__((aligned(MINIPROF_PAGE_), used));        \
	__attribute__((constructor)) static void miniprof_constructor_##variable(void)             \
	{                                                                                          \
		miniprof_register_variable_(miniprof_page_##variable, "" name, gauge);             \
	}                                                                                          \
	__attribute__((destructor)) static void miniprof_destructor_##variable(void)               \
	{                                                                                          \
		miniprof_unregister_variable_(miniprof_page_##variable);                           \
	}                                                                                          \
	MINIPROF_DECLARE_VARIABLE_(type, variable)                                                 \
	__attribute__((alias("miniprof_page_" #variable)))

#define MINIPROF_OPTION_(field, value) (miniprof_new_.form.field = (value), 0)
#define MINIPROF_BEGIN_(span, name, options)                                                       \
	struct miniprof_span_ span = __extension__({                                               \
		static struct miniprof_site_ miniprof_here_;                                       \
		struct miniprof_span_ miniprof_new_ =                                              \
			miniprof_new_span_(&miniprof_here_, "" name, __func__);                    \
		(void)(options);                                                                   \
		miniprof_start_(&miniprof_new_);                                                   \
		miniprof_new_;                                                                     \
	})
#define MINIPROF_ON_SPAN_(function, span) function(&(span))
#define MINIPROF_JOIN_(prefix, number) prefix##number
#define MINIPROF_SCOPE_(name, options, number)                                                     \
	MINIPROF_BEGIN_(MINIPROF_JOIN_(miniprof_scope_, number)                                    \
				__attribute__((cleanup(miniprof_stop_), unused)),                  \
			name, options)
/* Not a do-while, which would catch the statement's break or continue. */
#define MINIPROF_MEASURE_(name, options, ...)                                                      \
	__extension__({                                                                            \
		MINIPROF_SCOPE_(name, options, __COUNTER__);                                       \
		{                                                                                  \
			__VA_ARGS__;                                                               \
		}                                                                                  \
		(void)0;                                                                           \
	})

#endif
