/*
 * instrumented SCENARIO [ARGUMENT]: uses libminiprof in ways whose counts are known.
 * It prints what it saw as one line of JSON, and lives until its standard input ends.
 */
#include <dlfcn.h>
#include <err.h>
#include <errno.h>
#include <inttypes.h>
#include <miniprof.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define THREADS 8
#define TURNS 500000
#define TURNS_PER_MOVE 5000

MINIPROF_DEFINE_COUNTER(requests, "requests");
MINIPROF_DEFINE_PLAIN(hits, "hits");
MINIPROF_DEFINE_GAUGE(depth, "depth");

static const char *argument;

static void stay(void)
{
	fflush(stdout);
	while (getchar() != EOF)
		continue;
}

static uint64_t count_of(const char *name)
{
	struct miniprof_value value;

	return miniprof_find(name, NULL, &value) ? value.count : 0;
}

static void serve(int times)
{
	for (int i = 0; i < times; i++) {
		MINIPROF_SCOPE();
		MINIPROF_ADD(requests, 1);
		hits++;
	}
}

static void basic(void)
{
	serve(1000);
	depth = -3;
	puts("{}");
}

static struct {
	pthread_t threads[THREADS];
	pthread_barrier_t barrier;
	cpu_set_t cpus[2];
	unsigned long signals, moves;
} storm;

static void storm_count(void)
{
	MINIPROF_MEASURE("histogram", MINIPROF_ADD(requests, 3));
	MINIPROF_MEASURE_WITH("sum", MINIPROF_NO_HISTOGRAM, (void)0);
	MINIPROF_MEASURE_WITH("sampled", MINIPROF_SAMPLED(8), (void)0);
}

static void storm_signal(int number)
{
	(void)number;
	storm_count();
	__atomic_fetch_add(&storm.signals, 1, __ATOMIC_RELAXED);
}

/* Each thread moves its neighbour, which is thus caught at any instruction. */
static void *storm_thread(void *neighbour)
{
	sigset_t none;

	sigemptyset(&none);
	pthread_sigmask(SIG_SETMASK, &none, NULL);
	pthread_barrier_wait(&storm.barrier);
	for (int turn = 0; turn < TURNS; turn++) {
		if (turn % TURNS_PER_MOVE == 0 &&
		    pthread_setaffinity_np(*(pthread_t *)neighbour, sizeof(cpu_set_t),
					   &storm.cpus[turn / TURNS_PER_MOVE % 2]) == 0)
			__atomic_fetch_add(&storm.moves, 1, __ATOMIC_RELAXED);
		storm_count();
	}
	pthread_barrier_wait(&storm.barrier);
	return NULL;
}

static void storm_run(void)
{
	struct itimerval often = { { 0, 100 }, { 0, 100 } };
	cpu_set_t allowed;
	sigset_t alarms;

	sched_getaffinity(0, sizeof(allowed), &allowed);
	for (int cpu = 0, found = 0; cpu < CPU_SETSIZE && found < 2; cpu++)
		if (CPU_ISSET(cpu, &allowed))
			CPU_SET(cpu, &storm.cpus[found++]);
	sigemptyset(&alarms);
	sigaddset(&alarms, SIGALRM);
	pthread_sigmask(SIG_BLOCK, &alarms, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = storm_signal }, NULL);
	setitimer(ITIMER_REAL, &often, NULL);
	pthread_barrier_init(&storm.barrier, NULL, THREADS + 1);
	for (int i = 0; i < THREADS; i++)
		pthread_create(&storm.threads[i], NULL, storm_thread,
			       &storm.threads[(i + 1) % THREADS]);
	pthread_barrier_wait(&storm.barrier);
	pthread_barrier_wait(&storm.barrier);
	for (int i = 0; i < THREADS; i++)
		pthread_join(storm.threads[i], NULL);
	printf("{\"turns\": %d, \"signals\": %lu, \"moves\": %lu}\n", THREADS * TURNS,
	       storm.signals, storm.moves);
}

static __thread bool is_to_stall;
static sem_t stalled, released;

/* Takes libc's place, to stop a thread in the middle of the library's work. */
int ftruncate(int fd, off_t length)
{
	if (is_to_stall) {
		is_to_stall = false;
		sem_post(&stalled);
		if (sem_timedwait(&released, &(struct timespec){ .tv_sec = time(NULL) + 30 }) < 0)
			abort();
	}
	return (int)syscall(SYS_ftruncate, fd, length);
}

static void *stall_thread(void *unused)
{
	is_to_stall = true;
	MINIPROF_MEASURE("stalled", (void)0);
	return unused;
}

static void stalls(void)
{
	pthread_t thread;

	sem_init(&stalled, 0, 0);
	sem_init(&released, 0, 0);
	pthread_create(&thread, NULL, stall_thread, NULL);
	sem_wait(&stalled);
	for (int i = 0; i < 100; i++) {
		storm_count();
		MINIPROF_MEASURE_WITH("events", MINIPROF_EVENTS("page-faults"), (void)0);
	}
	sem_post(&released);
	pthread_join(thread, NULL);
	puts("{}");
}

static void forks(void)
{
	pid_t child;

	serve(5);
	child = fork();
	if (child == 0) {
		serve(70);
		_exit(0);
	}
	waitpid(child, NULL, 0);
	serve(1);
	printf("{\"child\": %d}\n", child);
}

static void execs(void)
{
	serve(5);
	execl("/proc/self/exe", "instrumented", "basic", NULL);
	err(1, "exec");
}

static void plugins(void)
{
	for (int i = 0; i < 200; i++) {
		void *plugin = dlopen(argument, RTLD_NOW);

		if (!plugin)
			errx(1, "%s", dlerror());
		((void (*)(void))dlsym(plugin, "plugin_work"))();
		dlclose(plugin);
		/* The kernel looks at the last restartable sequence when the thread comes back. */
		usleep(1);
	}
	printf("{\"unloaded\": %d}\n", !dlopen(argument, RTLD_NOW | RTLD_NOLOAD));
}

static void keeps_errno(void)
{
	FILE *full = fopen("/dev/full", "w");
	int printed;

	if (setvbuf(full, NULL, _IONBF, 0) != 0)
		err(1, "setvbuf");
	errno = EDOM;
	serve(1);
	MINIPROF_MEASURE_WITH("good", MINIPROF_EVENTS("page-faults"), (void)0);
	MINIPROF_MEASURE_WITH("bad", MINIPROF_EVENTS("no-such-event"), (void)0);
	MINIPROF_MEASURE_WITH("hardware", MINIPROF_EVENTS("bus-cycles"), (void)0);
	count_of("serve");
	printed = miniprof_print(full);
	miniprof_reset();
	printf("{\"errno\": %d, \"printed\": %d}\n", errno, printed);
	fclose(full);
}

static void switches(void)
{
	int statements = 0, amounts = 0;

	for (int i = 0; i < 10; i++) {
		miniprof_enable_regions(i < 3 || i == 9);
		MINIPROF_MEASURE("timed", statements++);
		MINIPROF_MEASURE_WITH("sampled", MINIPROF_SAMPLED(4), statements++);
		MINIPROF_ADD(requests, (amounts++, 1));
		hits++;
	}
	printf("{\"statements\": %d, \"amounts\": %d, \"hits\": %" PRIu64 "}\n", statements,
	       amounts, hits);
}

static int fibonacci(int n)
{
	MINIPROF_SCOPE();

	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static void shapes(void)
{
	fibonacci(10);
	for (int i = 0; i < 10; i++) {
		MINIPROF_SCOPE("outer");
		MINIPROF_MEASURE("left early", if (i == 6) break);
		MINIPROF_BEGIN(span, "odd");
		if (i % 2 == 0)
			MINIPROF_CANCEL(span);
		MINIPROF_STOP(span);
	}
	MINIPROF_BEGIN(laps, "laps");
	for (int i = 0; i < 4; i++)
		MINIPROF_LAP(laps);
	MINIPROF_STOP(laps);
	MINIPROF_STOP(laps);
	for (int i = 0; i < 80000; i++)
		MINIPROF_MEASURE_WITH("sampled", MINIPROF_SAMPLED(8), (void)0);
	puts("{}");
}

static void namesakes(void)
{
	for (int i = 0; i < 100; i++) {
		MINIPROF_MEASURE(, (void)0);
		MINIPROF_MEASURE_WITH(, MINIPROF_SAMPLED(8), (void)0);
		MINIPROF_MEASURE_WITH(, MINIPROF_EVENTS("page-faults"), (void)0);
		MINIPROF_MEASURE_WITH(, MINIPROF_EVENTS("major-faults"), (void)0);
		MINIPROF_MEASURE_WITH(, MINIPROF_SAMPLED(8) | MINIPROF_FENCED, (void)0);
		MINIPROF_MEASURE_WITH(, MINIPROF_NO_HISTOGRAM, (void)0);
		MINIPROF_MEASURE(, (void)0);
	}
	printf("{\"first\": %" PRIu64 ", \"second\": %" PRIu64 "}\n", count_of("namesakes"),
	       count_of("namesakes#2"));
}

/* The first call leaves the mark that a thread does if it is preempted across a reset. */
static void stale_mark(void)
{
	for (int i = 0; i < 80000; i++) {
		MINIPROF_BEGIN_WITH(span, "sampled", MINIPROF_SAMPLED(8));
#ifndef MINIPROF_DISABLE
		if (i == 0)
			miniprof_count_call_(span.site)->sum = 1000000000;
#endif
		MINIPROF_STOP(span);
	}
	puts("{}");
}

static int64_t now_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * INT64_C(1000000000) + now.tv_nsec;
}

static void sleeps(void)
{
	int64_t start = now_ns();

	for (int i = 0; i < 5; i++) {
		MINIPROF_SCOPE_WITH("whole", MINIPROF_FENCED);
		MINIPROF_MEASURE_WITH("part", MINIPROF_SHARE_OF("whole"), usleep(10000));
		usleep(10000);
	}
	printf("{\"elapsed_ns\": %" PRId64 "}\n", now_ns() - start);
}

static void faults(void)
{
	size_t page = getpagesize(), size = 1000 * page;
	volatile char *memory =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise((void *)memory, size, MADV_NOHUGEPAGE);
	for (int call = 0; call < 10; call++) {
		MINIPROF_SCOPE_WITH("touch", MINIPROF_EVENTS("page-faults,major-faults"));

		for (int i = 0; i < 100; i++, memory += page)
			*memory = 1;
	}
	puts("{}");
}

static void count_faults(void)
{
	MINIPROF_SCOPE_WITH(, MINIPROF_EVENTS("page-faults"));
}

/* As a daemon does that closes everything, and then opens files of its own. */
static void takes_descriptors(void)
{
	FILE *file = tmpfile();
	int own = file ? fileno(file) : -1;

	if (own < 0 || pwrite(own, "text", 4, 0) != 4)
		err(1, "pwrite");
	count_faults();
	for (int fd = STDERR_FILENO + 1; fd < 64; fd++)
		dup2(own, fd);
	count_faults();
	serve(1000);
	MINIPROF_MEASURE_WITH("more", MINIPROF_EVENTS("page-faults,minor-faults,major-faults"),
			      (void)0);
	printf("{\"position\": %jd, ", (intmax_t)lseek(own, 0, SEEK_CUR));
	printf("\"size\": %jd}\n", (intmax_t)lseek(own, 0, SEEK_END));
	fclose(file);
}

static void print_values(void)
{
	struct miniprof_value values[8];
	size_t count = miniprof_list(values, 8);

	for (size_t i = 0; i < count; i++)
		printf("%s\"%s\": %" PRId64, i ? ", " : "{", values[i].name,
		       values[i].kind == MINIPROF_GAUGE ? values[i].level
							: (int64_t)values[i].count);
	putchar('}');
}

static void introspects(void)
{
	struct miniprof_value value;

	serve(1234);
	depth = -3;
	miniprof_print(stderr);
	printf("{\"listed\": %zu, \"found\": %" PRIu64 ", \"absent\": %d, \"before\": ",
	       miniprof_list(NULL, 0), count_of("serve"), !miniprof_find("serv", NULL, &value));
	print_values();
	miniprof_reset();
	serve(2);
	printf(", \"after\": ");
	print_values();
	puts("}");
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} scenarios[] = {
		{ "basic", basic },
		{ "storm", storm_run },
		{ "fork", forks },
		{ "exec", execs },
		{ "plugins", plugins },
		{ "errno", keeps_errno },
		{ "switches", switches },
		{ "shapes", shapes },
		{ "sleeps", sleeps },
		{ "faults", faults },
		{ "introspect", introspects },
		{ "stall", stalls },
		{ "namesakes", namesakes },
		{ "stale-mark", stale_mark },
		{ "descriptors", takes_descriptors },
	};

	for (size_t i = 0; argc > 1 && i < sizeof(scenarios) / sizeof(*scenarios); i++) {
		if (strcmp(argv[1], scenarios[i].name) != 0)
			continue;
		argument = argv[2];
		scenarios[i].run();
		stay();
		return 0;
	}
	errx(2, "no such scenario");
}
