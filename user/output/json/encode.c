#include "output/json/encode.h"

#include "output/advice.h"
#include "output/json/emit.h"
#include "output/json/format.h"
#include "output/renderer.h"

/* Lists stop growing once a line is this long, which keeps it within RECORD_LINE_MAX. */
#define PROFILE_LINE_BYTES (RECORD_LINE_MAX / 8)
#define LIST_LINE_BYTES (RECORD_LINE_MAX / 2)

struct json_renderer {
	struct renderer renderer;
	struct render_options options;
	struct groups *groups;
};

static bool has_room(const struct emitter *json)
{
	return emit_line_length(json) < LIST_LINE_BYTES;
}

static void put_start(struct emitter *json, const struct start *start)
{
	emit_uint(json, "format", RECORD_FORMAT);
	emit_string(json, "version", start->version);
	emit_time(json, "time", start->time_ns);
	emit_string(json, "host", start->host);
	emit_ms(json, "threshold_ms", start->threshold_ns);
	emit_uint(json, "loops", start->loops);
	emit_uint(json, "processes", start->processes);
}

static void put_thread(struct emitter *json, pid_t pid, pid_t tid)
{
	emit_uint(json, "pid", (uint32_t)pid);
	emit_uint(json, "tid", (uint32_t)tid);
}

static void put_loop(struct emitter *json, const struct loop *loop)
{
	emit_uint(json, "loop", loop->id);
	put_thread(json, loop->pid, loop->tid);
	emit_string(json, "comm", loop->comm);
	emit_string(json, "wait", wait_kind_names[loop->wait]);
	emit_bool(json, "agent", loop->agent);
	emit_string(json, "cgroup", loop->cgroup);
	emit_known_string(json, "container", loop->container);
	emit_known_uint(json, "container_pid", (uint32_t)loop->container_pid);
	emit_ms(json, "threshold_ms", loop->threshold_ns);
}

static void put_stats(struct emitter *json, const struct stats *stats)
{
	const struct activity_counts *counts = &stats->counts;

	emit_uint(json, "loop", stats->loop);
	emit_time(json, "time", stats->time_ns);
	emit_ms(json, "period_ms", stats->period_ns);
	emit_uint(json, "iterations", counts->iterations);
	emit_ms(json, "busy_ms", counts->busy_ns);
	emit_ms(json, "off_cpu_ms", counts->off_cpu_ns);
	emit_ms(json, "throttled_ms", counts->throttled_ns);
	emit_array(json, "histogram");
	for (unsigned int i = 0; i < HISTOGRAM_BUCKETS; i++) {
		if (!counts->histogram[i])
			continue;
		emit_object(json, NULL);
		emit_ms(json, "from_ms", histogram_start_ns(i));
		emit_ms(json, "to_ms", histogram_start_ns(i + 1));
		emit_uint(json, "count", counts->histogram[i]);
		emit_object_end(json);
	}
	emit_array_end(json);
}

static void put_frame(struct emitter *json, const char *key, const struct frame *frame)
{
	if (!frame) {
		emit_null(json, key);
		return;
	}
	emit_object(json, key);
	emit_string(json, "function", frame->function);
	emit_string(json, "module", frame->module);
	emit_uint(json, "offset", frame->offset);
	emit_string(json, "lang", lang_names[frame->lang]);
	emit_known_string(json, "file", frame->file);
	emit_known_uint(json, "line", frame->line);
	emit_flag(json, "inlined", frame->inlined);
	emit_known_string(json, "build_id", frame->build_id);
	if (!frame->function)
		emit_known_uint(json, "entry", frame->entry);
	emit_object_end(json);
}

static void put_stack(struct emitter *json, const struct stack *stack)
{
	emit_array(json, "stack");
	for (unsigned int i = 0; stack && i < stack->depth && has_room(json); i++)
		put_frame(json, NULL, &stack->frames[i]);
	emit_array_end(json);
}

/* Time in stacks that have no room counts as unsampled. */
static void put_profile(struct emitter *json, const struct stall *stall)
{
	uint64_t unsampled_ns = stall->unsampled_ns;

	emit_array(json, "profile");
	for (unsigned int i = 0; i < stall->profile_count; i++) {
		const struct profile_entry *entry = &stall->profile[i];

		if (emit_line_length(json) > PROFILE_LINE_BYTES) {
			unsampled_ns += entry->ns;
			continue;
		}
		emit_object(json, NULL);
		emit_ms(json, "ms", entry->ns);
		emit_bool(json, "on_cpu", entry->on_cpu);
		put_stack(json, entry->stack);
		emit_object_end(json);
	}
	emit_array_end(json);
	emit_uint(json, "samples", stall->samples);
	emit_ms(json, "unsampled_ms", unsampled_ns);
}

static void put_time_split(struct emitter *json, const struct time_split *time)
{
	emit_object(json, "time_ms");
	emit_ms(json, "running", time->running_ns);
	emit_ms(json, "blocked", time->blocked_ns);
	emit_ms(json, "runqueue", time->runqueue_ns);
	emit_ms(json, "throttled", time->throttled_ns);
	emit_object_end(json);
}

static void put_blocker(struct emitter *json, const struct blocker *blocker)
{
	emit_object(json, "blocker");
	put_thread(json, blocker->pid, blocker->tid);
	emit_string(json, "comm", blocker->comm);
	if (blocker->stack)
		put_stack(json, blocker->stack);
	emit_object_end(json);
}

static void put_waiting(struct emitter *json, const struct waiting *waiting)
{
	emit_object(json, "waiting");
	emit_uint(json, "ready", waiting->ready);
	emit_uint(json, "queued", waiting->queued);
	emit_known_uint(json, "port", waiting->port);
	emit_object_end(json);
}

static void put_remedies(struct emitter *json, const struct remedies *done)
{
	if (done->shed.present) {
		emit_object(json, "shed");
		emit_uint(json, "events", done->shed.events);
		emit_uint(json, "spares", done->shed.spares);
		emit_known_string(json, "skipped", done->shed.skipped);
		emit_object_end(json);
	}
	if (done->steer.present) {
		emit_object(json, "steer");
		emit_uint(json, "connections", done->steer.connections);
		emit_known_string(json, "skipped", done->steer.skipped);
		emit_object_end(json);
	}
	if (done->kill.present) {
		emit_object(json, "kill");
		emit_known_string(json, "signal", done->kill.signal);
		emit_known_string(json, "skipped", done->kill.skipped);
		emit_object_end(json);
	}
}

static void put_stall(struct emitter *json, const struct stall *stall)
{
	emit_uint(json, "id", stall->id);
	emit_string(json, "state", stall_state_names[stall->state]);
	emit_uint(json, "loop", stall->loop);
	put_thread(json, stall->pid, stall->tid);
	emit_string(json, "comm", stall->comm);
	emit_time(json, "time", stall->time_ns);
	emit_uint(json, "start_ns", stall->start_ns);
	if (stall->flagged_ns)
		emit_uint(json, "flagged_ns", stall->flagged_ns);
	else
		emit_null(json, "flagged_ns");
	emit_ms(json, "duration_ms", stall->duration_ns);
	emit_flag(json, "before_attach", stall->before_attach);
	emit_flag(json, "spare", stall->spare);
	put_time_split(json, &stall->time);
	emit_string(json, "cause", cause_names[stall->cause]);
	emit_known_string(json, "detail", stall->detail);
	emit_known_string(json, "resource", stall->resource);
	put_frame(json, "culprit", stall->culprit);
	if (stall->waiting)
		put_waiting(json, stall->waiting);
	put_remedies(json, &stall->remedies);
	put_stack(json, stall->stack);
	if (stall->blocker)
		put_blocker(json, stall->blocker);
	put_profile(json, stall);
}

static void put_loop_figures(struct emitter *json, const struct loop_summary *loop)
{
	emit_uint(json, "iterations", loop->iterations);
	emit_uint(json, "stalls", loop->stalls);
	emit_uint(json, "ignored", loop->ignored);
	emit_ms(json, "busy_ms", loop->busy_ns);
	emit_ms(json, "off_cpu_ms", loop->off_cpu_ns);
	emit_ms(json, "p50_ms", loop->p50_ns);
	emit_ms(json, "p99_ms", loop->p99_ns);
	emit_ms(json, "max_ms", loop->max_ns);
}

static void put_loop_summary(struct emitter *json, const struct loop_summary *loop)
{
	emit_uint(json, "loop", loop->loop);
	put_thread(json, loop->pid, loop->tid);
	put_loop_figures(json, loop);
}

static void put_summary(struct emitter *json, const struct summary *summary)
{
	emit_ms(json, "duration_ms", summary->duration_ns);
	emit_array(json, "loops");
	for (unsigned int i = 0; i < summary->loop_count && has_room(json); i++) {
		emit_object(json, NULL);
		put_loop_summary(json, &summary->loops[i]);
		emit_object_end(json);
	}
	emit_array_end(json);
	emit_object(json, "total");
	put_loop_figures(json, &summary->total);
	emit_object_end(json);
	emit_uint(json, "unreported_loops", summary->unreported_loops);
	emit_object(json, "lost");
	for (unsigned int i = 0; i < LOSS_COUNT; i++)
		emit_uint(json, loss_names[i], summary->lost[i]);
	emit_object_end(json);
}

static void put_group(struct emitter *json, const struct group *group)
{
	const struct stall *worst = group->worst;

	emit_object(json, NULL);
	emit_string(json, "cause", group->mixed_causes ? NULL : cause_names[worst->cause]);
	if (group->by == GROUP_BY_CULPRIT) {
		put_frame(json, "culprit", worst->culprit);
	} else if (group->by == GROUP_BY_RESOURCE) {
		emit_string(json, "resource", worst->resource);
	} else if (group->by == GROUP_BY_PROCESS) {
		emit_uint(json, "pid", (uint32_t)worst->pid);
		emit_string(json, "comm", worst->comm);
	}
	emit_uint(json, "count", group->count);
	emit_ms(json, "total_ms", group->total_ns);
	emit_ms(json, "max_ms", worst->duration_ns);
	emit_string(json, "advice", group->mixed_causes ? NULL : advice_for(worst));
	emit_object_end(json);
}

static void put_groups(struct emitter *json, const struct groups *groups, unsigned int top)
{
	g_autoptr(GPtrArray) ranked = groups_ranked(groups);

	emit_array(json, "groups");
	for (unsigned int i = 0; i < MIN(ranked->len, top) && has_room(json); i++)
		put_group(json, ranked->pdata[i]);
	emit_array_end(json);
}

static void put_record(struct emitter *json, const struct record *record)
{
	emit_string(json, "type", record_type_names[record->type]);
	if (record->type == RECORD_START)
		put_start(json, record->start);
	else if (record->type == RECORD_LOOP)
		put_loop(json, record->loop);
	else if (record->type == RECORD_LOOP_END)
		put_loop_summary(json, record->loop_end);
	else if (record->type == RECORD_STATS)
		put_stats(json, record->stats);
	else if (record->type == RECORD_STALL)
		put_stall(json, record->stall);
	else
		put_summary(json, record->summary);
}

void json_encode(const struct record *record, GString *out)
{
	struct emitter json;

	if (record->type >= WRITTEN_RECORD_TYPES)
		return;
	json = emit_line_begin(out);
	put_record(&json, record);
	emit_line_end(&json);
}

void json_encode_continuation(const struct start *start, GString *out)
{
	struct emitter json = emit_line_begin(out);

	put_record(&json, &(struct record){ .type = RECORD_START, .start = start });
	emit_bool(&json, "continued", true);
	emit_line_end(&json);
}

static void json_render(struct renderer *base, const struct record *record, GString *out)
{
	struct json_renderer *renderer = (struct json_renderer *)base;
	struct emitter json;

	if (record->type == RECORD_STALL && record->stall->state != STALL_OPEN)
		groups_add(renderer->groups, record->stall);
	if (record->type != RECORD_SUMMARY) {
		json_encode(record, out);
		return;
	}
	json = emit_line_begin(out);
	put_record(&json, record);
	put_groups(&json, renderer->groups, renderer->options.top);
	emit_line_end(&json);
	groups_free(renderer->groups);
	renderer->groups = groups_new(renderer->options.by);
}

static void json_free(struct renderer *base)
{
	struct json_renderer *renderer = (struct json_renderer *)base;

	groups_free(renderer->groups);
	g_free(renderer);
}

struct renderer *json_renderer_new(const struct render_options *options)
{
	struct json_renderer *renderer = g_new0(struct json_renderer, 1);

	renderer->renderer = (struct renderer){ json_render, json_free };
	renderer->options = *options;
	renderer->groups = groups_new(options->by);
	return &renderer->renderer;
}
