/* Runs jobs in order on one thread, which starts on demand. Only the main thread calls these. */
#pragma once

#include <pthread.h>
#include <sys/queue.h>

/* The first member of each kind of job. A job owns its data, or shares it read-only. */
struct job {
	void (*run)(struct job *job);
	/* Called on the main thread afterwards. It frees or resubmits the job. */
	void (*complete)(struct job *job);
	STAILQ_ENTRY(job) link;
};

struct work_queue {
	const char *name;
	/* An eventfd, signalled after each job. While it is -1, jobs run synchronously. */
	int completion_fd;
	/* Submitted and not yet completed. */
	size_t job_count;

	pthread_t thread;
	bool has_thread;
	/* Protects the remaining fields. */
	pthread_mutex_t mutex;
	pthread_cond_t condition;
	STAILQ_HEAD(, job) pending, finished;
	bool is_stopping;
};

void work_queue_init(struct work_queue *queue, const char *name);
void work_queue_submit(struct work_queue *queue, struct job *job);
/* Completes one finished job. Returns false if there is none. */
bool work_queue_complete_job(struct work_queue *queue);
/* Waits until the submitted jobs have run. Later ones run synchronously. */
void work_queue_stop(struct work_queue *queue);
