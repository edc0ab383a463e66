#include "output/top/model.h"

#include "base/clock.h"
#include "base/printable.h"
#include "output/describe.h"
#include "output/quantile.h"
#include "stall/copy.h"

#define KEY(id) GSIZE_TO_POINTER(id)
#define MAX_ENDED_LOOPS 1000
#define MAX_GROUPS_SHOWN 500
/* Live figures cover between one and two of these. */
#define WINDOW_NS (2 * NS_PER_S)

struct tracked_loop {
	struct loop_view view; /* without the figures that a scene works out */
	struct activity_counts windows[2]; /* the one being filled, and the one before */
	uint64_t since_ns;
	uint64_t until_ns; /* 0 until it ends */
};

struct model {
	struct sink sink;
	GMutex lock;
	bool live;
	char *host;
	uint64_t threshold_ns;
	struct timeline timeline;
	uint64_t window_starts_ns[2];
	uint64_t counted_until_ns;
	GHashTable *loops; /* id to struct tracked_loop */
	uint64_t ended_id; /* the latest of those that ended loops get, counting down */
	GHashTable *open_stalls; /* id to struct stall */
	struct groups *groups;
	uint64_t iterations;
	uint64_t lost;
};

#define for_each_value(table, value)               \
	for (GHashTableIter iter = iterate(table); \
	     g_hash_table_iter_next(&iter, NULL, (void **)&(value));)

static GHashTableIter iterate(GHashTable *table)
{
	GHashTableIter iter;

	g_hash_table_iter_init(&iter, table);
	return iter;
}

static void loop_view_clear(void *data)
{
	struct loop_view *view = data;

	g_free(view->name);
	g_free(view->cgroup);
	stall_free(view->worst);
}

static void tracked_loop_free(void *data)
{
	loop_view_clear(&((struct tracked_loop *)data)->view);
	g_free(data);
}

static void advance(struct model *model, uint64_t time_ns)
{
	struct timeline_move move = timeline_extend(&model->timeline, time_ns, model->live);
	struct tracked_loop *loop;

	if (move.dropped || move.halvings)
		for_each_value(model->loops, loop)
			history_move(&loop->view.history, move);
}

static void add_start(struct model *model, const struct start *start)
{
	g_free(model->host);
	model->host = printable(start->host ?: "");
	model->threshold_ns = start->threshold_ns;
	advance(model, start->time_ns);
}

static void end_loop(struct model *model, uint64_t id)
{
	struct tracked_loop *loop = g_hash_table_lookup(model->loops, KEY(id));

	if (!loop)
		return;
	/* Its id is freed, because another watch in the same input may use it again. */
	g_hash_table_steal(model->loops, KEY(id));
	loop->view.id = --model->ended_id;
	loop->until_ns = model->timeline.end_ns;
	g_hash_table_insert(model->loops, KEY(loop->view.id), loop);
	g_hash_table_remove(model->loops, KEY(loop->view.id + (model->live ? 0 : MAX_ENDED_LOOPS)));
}

static void add_loop(struct model *model, const struct loop *found)
{
	struct tracked_loop *loop = g_hash_table_lookup(model->loops, KEY(found->id));
	g_autofree char *name = describe_thread(found->comm, found->pid, found->tid);

	if (!loop || !g_str_equal(loop->view.name, name)) {
		end_loop(model, found->id);
		loop = g_new0(struct tracked_loop, 1);
		loop->view.id = found->id;
		loop->view.name = g_steal_pointer(&name);
		loop->view.cgroup = printable(found->cgroup ?: "");
		loop->since_ns = model->timeline.end_ns;
		g_hash_table_insert(model->loops, KEY(found->id), loop);
	}
	loop->view.wait = found->wait;
}

static void add_stats(struct model *model, const struct stats *stats)
{
	struct tracked_loop *loop = g_hash_table_lookup(model->loops, KEY(stats->loop));
	uint64_t from_ns = stats->time_ns - stats->period_ns;

	advance(model, stats->time_ns);
	model->counted_until_ns = MAX(model->counted_until_ns, stats->time_ns);
	model->iterations += stats->counts.iterations;
	if (!loop)
		return;
	loop->since_ns = MIN(loop->since_ns, from_ns);
	activity_counts_add(&loop->windows[0], &stats->counts);
	history_add_busy(&loop->view.history, &model->timeline, from_ns, stats->time_ns,
			 stats->counts.busy_ns);
}

static void mark_stall(struct model *model, struct loop_view *view, const struct stall *stall)
{
	history_add_stall(&view->history, &model->timeline, stall->time_ns,
			  stall->time_ns + stall->duration_ns);
}

static void add_stall(struct model *model, const struct stall *stall)
{
	struct tracked_loop *loop = g_hash_table_lookup(model->loops, KEY(stall->loop));

	advance(model, stall->time_ns + stall->duration_ns);
	if (stall->state == STALL_OPEN) {
		g_hash_table_insert(model->open_stalls, KEY(stall->id), stall_copy(stall));
		return;
	}
	g_hash_table_remove(model->open_stalls, KEY(stall->id));
	groups_add(model->groups, stall);
	if (!loop)
		return;
	loop->view.stalls++;
	mark_stall(model, &loop->view, stall);
	if (!loop->view.worst || stall->duration_ns > loop->view.worst->duration_ns) {
		stall_free(loop->view.worst);
		loop->view.worst = stall_copy(stall);
	}
}

static void set_losses(struct model *model, const uint64_t *lost)
{
	model->lost = 0;
	for (int kind = 0; kind < LOSS_COUNT; kind++)
		model->lost += lost[kind];
}

/* A round in which no loop ran has no pulse to give its time. */
static void end_round(struct model *model)
{
	uint64_t time_ns = clock_read_ns(CLOCK_REALTIME);
	struct tracked_loop *loop;

	model->counted_until_ns = time_ns;
	if (time_ns - model->window_starts_ns[0] < WINDOW_NS)
		return;
	model->window_starts_ns[1] = model->window_starts_ns[0];
	model->window_starts_ns[0] = time_ns;
	for_each_value(model->loops, loop) {
		loop->windows[1] = loop->windows[0];
		loop->windows[0] = (struct activity_counts){};
	}
}

static void model_write(struct sink *sink, const struct record *record)
{
	struct model *model = (struct model *)sink;

	g_mutex_lock(&model->lock);
	if (record->type == RECORD_START) {
		add_start(model, record->start);
	} else if (record->type == RECORD_LOOP) {
		add_loop(model, record->loop);
	} else if (record->type == RECORD_LOOP_END) {
		end_loop(model, record->loop_end->loop);
	} else if (record->type == (model->live ? RECORD_PULSE : RECORD_STATS)) {
		add_stats(model, record->stats);
	} else if (record->type == RECORD_STALL) {
		add_stall(model, record->stall);
	} else if (record->type == RECORD_SUMMARY) {
		set_losses(model, record->summary->lost);
	} else if (record->type == RECORD_LOSSES) {
		set_losses(model, record->lost);
		end_round(model);
	}
	g_mutex_unlock(&model->lock);
}

struct model *model_new(bool live)
{
	struct model *model = g_new0(struct model, 1);

	model->sink.write = model_write;
	g_mutex_init(&model->lock);
	model->live = live;
	model->ended_id = INT64_MAX;
	model->loops = g_hash_table_new_full(NULL, NULL, NULL, tracked_loop_free);
	model->open_stalls = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)stall_free);
	model->groups = groups_new(GROUP_BY_CULPRIT);
	return model;
}

void model_free(struct model *model)
{
	g_hash_table_unref(model->loops);
	g_hash_table_unref(model->open_stalls);
	groups_free(model->groups);
	g_mutex_clear(&model->lock);
	g_free(model->host);
	g_free(model);
}

struct sink *model_sink(struct model *model)
{
	return &model->sink;
}

static void work_out_figures(const struct model *model, const struct tracked_loop *loop,
			     struct loop_view *view)
{
	uint64_t from_ns = MAX(loop->since_ns, model->window_starts_ns[1]);
	uint64_t to_ns = loop->until_ns ?: model->counted_until_ns;
	struct activity_counts counts = loop->windows[0];

	activity_counts_add(&counts, &loop->windows[1]);
	if (to_ns <= from_ns || !counts.iterations)
		return;
	view->rate = (double)counts.iterations * NS_PER_S / (to_ns - from_ns);
	view->busy = MIN(1, (double)counts.busy_ns / (to_ns - from_ns));
	view->p99_ns = quantile_ns(&counts, 0.99, view->worst ? view->worst->duration_ns : 0);
}

static void copy_loop(struct model *model, const struct tracked_loop *loop, struct scene *scene)
{
	struct loop_view view = loop->view;

	view.name = g_strdup(view.name);
	view.cgroup = g_strdup(view.cgroup);
	view.worst = view.worst ? stall_copy(view.worst) : NULL;
	work_out_figures(model, loop, &view);
	for (unsigned int i = 0; i < scene->open_stalls->len; i++) {
		const struct stall *stall = scene->open_stalls->pdata[i];

		if (stall->loop != view.id)
			continue;
		view.stalled_ns = MAX(view.stalled_ns, stall->duration_ns);
		mark_stall(model, &view, stall);
	}
	g_array_append_val(scene->loops, view);
}

static void group_clear(void *group)
{
	stall_free(((struct group *)group)->worst);
}

static GArray *copy_groups(const struct groups *groups)
{
	g_autoptr(GPtrArray) ranked = groups_ranked(groups);
	GArray *copies = g_array_new(FALSE, FALSE, sizeof(struct group));

	g_array_set_clear_func(copies, group_clear);
	for (unsigned int i = 0; i < MIN(ranked->len, MAX_GROUPS_SHOWN); i++) {
		struct group copy = *(struct group *)ranked->pdata[i];

		copy.worst = stall_copy(copy.worst);
		g_array_append_val(copies, copy);
	}
	return copies;
}

static GPtrArray *copy_open_stalls(const struct model *model, uint64_t now_ns)
{
	GPtrArray *copies = g_ptr_array_new_with_free_func((GDestroyNotify)stall_free);
	const struct stall *stall;

	for_each_value(model->open_stalls, stall) {
		struct stall *copy = stall_copy(stall);

		if (now_ns > copy->start_ns)
			copy->duration_ns = MAX(copy->duration_ns, now_ns - copy->start_ns);
		g_ptr_array_add(copies, copy);
	}
	return copies;
}

struct scene *model_scene(struct model *model, uint64_t now_ns, uint64_t time_ns)
{
	struct scene *scene = g_new0(struct scene, 1);
	const struct tracked_loop *loop;

	g_mutex_lock(&model->lock);
	if (model->live)
		advance(model, time_ns);
	*scene = (struct scene){
		.live = model->live,
		.host = g_strdup(model->host ?: ""),
		.threshold_ns = model->threshold_ns,
		.timeline = model->timeline,
		.loops = g_array_new(FALSE, FALSE, sizeof(struct loop_view)),
		.open_stalls = copy_open_stalls(model, now_ns),
		.groups = copy_groups(model->groups),
		.total = groups_total(model->groups),
		.iterations = model->iterations,
		.lost = model->lost,
	};
	g_array_set_clear_func(scene->loops, loop_view_clear);
	for_each_value(model->loops, loop)
		copy_loop(model, loop, scene);
	g_mutex_unlock(&model->lock);
	return scene;
}

void scene_free(struct scene *scene)
{
	if (!scene)
		return;
	g_array_unref(scene->loops);
	g_ptr_array_unref(scene->open_stalls);
	g_array_unref(scene->groups);
	g_free(scene->host);
	g_free(scene);
}
