#include "common/work_queue.h"

#include <sys/eventfd.h>

#include "common/thread.h"

void work_queue_init(struct work_queue *queue, const char *name)
{
	*queue = (struct work_queue){ .name = name,
				      .completion_fd = -1,
				      .mutex = PTHREAD_MUTEX_INITIALIZER,
				      .condition = PTHREAD_COND_INITIALIZER,
				      .pending = STAILQ_HEAD_INITIALIZER(queue->pending),
				      .finished = STAILQ_HEAD_INITIALIZER(queue->finished) };
}

static void run_job(struct work_queue *queue, struct job *job)
{
	job->run(job);
	pthread_mutex_lock(&queue->mutex);
	STAILQ_INSERT_TAIL(&queue->finished, job, link);
	pthread_mutex_unlock(&queue->mutex);
	if (queue->completion_fd >= 0)
		eventfd_write(queue->completion_fd, 1);
}

static void *run_thread(void *argument)
{
	struct work_queue *queue = argument;

	pthread_setname_np(pthread_self(), queue->name);
	for (struct job *job;; run_job(queue, job)) {
		pthread_mutex_lock(&queue->mutex);
		while (!(job = STAILQ_FIRST(&queue->pending)) && !queue->is_stopping)
			pthread_cond_wait(&queue->condition, &queue->mutex);
		if (job)
			STAILQ_REMOVE_HEAD(&queue->pending, link);
		pthread_mutex_unlock(&queue->mutex);
		if (!job)
			return nullptr;
	}
}

void work_queue_submit(struct work_queue *queue, struct job *job)
{
	queue->job_count++;
	if (!queue->has_thread && queue->completion_fd >= 0)
		queue->has_thread = thread_create(&queue->thread, run_thread, queue, -1) == 0;
	/* At the limit on tasks, a delayed reply is better than none. */
	if (!queue->has_thread) {
		run_job(queue, job);
		return;
	}
	pthread_mutex_lock(&queue->mutex);
	STAILQ_INSERT_TAIL(&queue->pending, job, link);
	pthread_mutex_unlock(&queue->mutex);
	pthread_cond_signal(&queue->condition);
}

bool work_queue_complete_job(struct work_queue *queue)
{
	struct job *job;

	pthread_mutex_lock(&queue->mutex);
	if ((job = STAILQ_FIRST(&queue->finished)))
		STAILQ_REMOVE_HEAD(&queue->finished, link);
	pthread_mutex_unlock(&queue->mutex);
	if (!job)
		return false;
	queue->job_count--;
	job->complete(job);
	return true;
}

void work_queue_stop(struct work_queue *queue)
{
	pthread_mutex_lock(&queue->mutex);
	queue->is_stopping = true;
	pthread_mutex_unlock(&queue->mutex);
	pthread_cond_signal(&queue->condition);
	if (queue->has_thread)
		pthread_join(queue->thread, nullptr);
	queue->has_thread = queue->is_stopping = false;
	queue->completion_fd = -1;
}
