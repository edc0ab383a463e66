#include "output/json/decode.h"

#include "output/json/format.h"

/* Holds whatever the latest record points to. */
struct decoder {
	struct parser *parser;
	const struct cut_line *line;
	GPtrArray *uncut; /* the stacks that were left in the line */
	GArray *profile;
	GArray *loops;
	struct blocker blocker;
	struct waiting waiting;
	union {
		struct start start;
		struct loop loop;
		struct loop_summary loop_end;
		struct stats stats;
		struct stall stall;
		struct summary summary;
	};
};

struct decoder *decoder_new(void)
{
	struct decoder *decoder = g_new0(struct decoder, 1);

	decoder->parser = parser_new();
	decoder->uncut = g_ptr_array_new_with_free_func((GDestroyNotify)stack_unref);
	decoder->profile = g_array_new(FALSE, FALSE, sizeof(struct profile_entry));
	decoder->loops = g_array_new(FALSE, FALSE, sizeof(struct loop_summary));
	return decoder;
}

void decoder_free(struct decoder *decoder)
{
	parser_free(decoder->parser);
	g_ptr_array_unref(decoder->uncut);
	g_array_unref(decoder->profile);
	g_array_unref(decoder->loops);
	g_free(decoder);
}

static struct start read_start(struct field in)
{
	return (struct start){
		.version = as_string(field(in, "version")),
		.host = as_string(field(in, "host")),
		.time_ns = as_time_ns(field(in, "time")),
		.threshold_ns = ms_as_ns(field(in, "threshold_ms")),
		.loops = as_u32(field(in, "loops")),
		.processes = as_u32(field(in, "processes")),
	};
}

static struct loop read_loop(struct field in)
{
	return (struct loop){
		.id = as_u64(field(in, "loop")),
		.pid = as_pid(field(in, "pid")),
		.tid = as_pid(field(in, "tid")),
		.comm = as_string(field(in, "comm")),
		.wait = as_name(field(in, "wait"), wait_kind_names, WAIT_KIND_COUNT, WAIT_EPOLL),
		.agent = as_bool(field(in, "agent")),
		.cgroup = as_string(field(in, "cgroup")),
		.container = as_string(field(in, "container")),
		.container_pid = as_pid(field(in, "container_pid")),
		.threshold_ns = ms_as_ns(field(in, "threshold_ms")),
	};
}

static struct stats read_stats(struct field in)
{
	const struct value *histogram = as_array(field(in, "histogram"));
	struct stats stats = {
		.loop = as_u64(field(in, "loop")),
		.time_ns = as_time_ns(field(in, "time")),
		.period_ns = ms_as_ns(field(in, "period_ms")),
		.counts.iterations = as_u64(field(in, "iterations")),
		.counts.busy_ns = ms_as_ns(field(in, "busy_ms")),
		.counts.off_cpu_ns = ms_as_ns(field(in, "off_cpu_ms")),
		.counts.throttled_ns = ms_as_ns(field(in, "throttled_ms")),
	};

	/* So that its start, time_ns - period_ns, is never before the epoch. */
	stats.period_ns = MIN(stats.period_ns, stats.time_ns);
	for (const struct value *at = histogram + 1; at < value_end(histogram);
	     at = value_end(at)) {
		struct field bucket = { at, in.bad_key };
		uint64_t from_ns = ms_as_ns(field(bucket, "from_ms"));

		stats.counts.histogram[histogram_bucket(from_ns)] += as_u64(field(bucket, "count"));
	}
	return stats;
}

static struct time_split read_time_split(struct field in)
{
	return (struct time_split){
		.running_ns = ms_as_ns(field(in, "running")),
		.blocked_ns = ms_as_ns(field(in, "blocked")),
		.runqueue_ns = ms_as_ns(field(in, "runqueue")),
		.throttled_ns = ms_as_ns(field(in, "throttled")),
	};
}

static struct remedies read_remedies(struct field in)
{
	struct field shed = as_object(field(in, "shed"));
	struct field steer = as_object(field(in, "steer"));
	struct field kill = as_object(field(in, "kill"));

	return (struct remedies){
		.shed.present = shed.value,
		.shed.events = as_u64(field(shed, "events")),
		.shed.spares = as_u32(field(shed, "spares")),
		.shed.skipped = as_string(field(shed, "skipped")),
		.steer.present = steer.value,
		.steer.connections = as_u64(field(steer, "connections")),
		.steer.skipped = as_string(field(steer, "skipped")),
		.kill.present = kill.value,
		.kill.signal = as_string(field(kill, "signal")),
		.kill.skipped = as_string(field(kill, "skipped")),
	};
}

/* The field holds frames, as a value of this `kind`, or the number that they were cut out for. */
static struct stack *as_frames(struct decoder *decoder, struct field frames, enum value_kind kind)
{
	const struct value *value = frames.value;
	uint32_t index;

	if (!value || (value->kind == VALUE_ARRAY && value->span == 1))
		return NULL;
	if (value->kind == kind) {
		g_ptr_array_add(decoder->uncut, read_frames(value, frames.bad_key));
		return decoder->uncut->pdata[decoder->uncut->len - 1];
	}
	index = as_u32(frames);
	if (index < decoder->line->stacks->len)
		return decoder->line->stacks->pdata[index];
	field_reject(frames);
	return NULL;
}

static struct stack *read_stack(struct decoder *decoder, struct field in)
{
	return as_frames(decoder, field(in, "stack"), VALUE_ARRAY);
}

static const struct frame *read_culprit(struct decoder *decoder, struct field in)
{
	const struct stack *alone = as_frames(decoder, field(in, "culprit"), VALUE_OBJECT);

	return alone ? alone->frames : NULL;
}

static const struct blocker *read_blocker(struct decoder *decoder, struct field in)
{
	decoder->blocker = (struct blocker){
		.pid = as_pid(field(in, "pid")),
		.tid = as_pid(field(in, "tid")),
		.comm = as_string(field(in, "comm")),
		.stack = read_stack(decoder, in),
	};
	return in.value ? &decoder->blocker : NULL;
}

static const struct waiting *read_waiting(struct decoder *decoder, struct field in)
{
	decoder->waiting = (struct waiting){
		.ready = as_u32(field(in, "ready")),
		.queued = as_u32(field(in, "queued")),
		.port = as_u32(field(in, "port")),
	};
	return in.value ? &decoder->waiting : NULL;
}

static void read_profile(struct decoder *decoder, struct field in, struct stall *stall)
{
	const struct value *profile = as_array(field(in, "profile"));

	g_array_set_size(decoder->profile, 0);
	for (const struct value *at = profile + 1; at < value_end(profile); at = value_end(at)) {
		struct field item = { at, in.bad_key };
		struct profile_entry entry = {
			.stack = read_stack(decoder, item),
			.ns = ms_as_ns(field(item, "ms")),
			.on_cpu = as_bool(field(item, "on_cpu")),
		};

		if (entry.stack)
			g_array_append_val(decoder->profile, entry);
	}
	stall->profile = (struct profile_entry *)decoder->profile->data;
	stall->profile_count = decoder->profile->len;
}

static struct stall read_stall(struct decoder *decoder, struct field in)
{
	struct stall stall = {
		.id = as_u64(field(in, "id")),
		.state = as_name(field(in, "state"), stall_state_names, STALL_STATE_COUNT,
				 STALL_STATE_COUNT),
		.loop = as_u64(field(in, "loop")),
		.pid = as_pid(field(in, "pid")),
		.tid = as_pid(field(in, "tid")),
		.comm = as_string(field(in, "comm")),
		.time_ns = as_time_ns(field(in, "time")),
		.start_ns = as_u64(field(in, "start_ns")),
		.flagged_ns = as_u64(field(in, "flagged_ns")),
		.duration_ns = ms_as_ns(field(in, "duration_ms")),
		.before_attach = as_bool(field(in, "before_attach")),
		.spare = as_bool(field(in, "spare")),
		.time = read_time_split(as_object(field(in, "time_ms"))),
		.cause = as_name(field(in, "cause"), cause_names, CAUSE_COUNT, CAUSE_UNKNOWN),
		.detail = as_string(field(in, "detail")),
		.stack = read_stack(decoder, in),
		.culprit = read_culprit(decoder, in),
		.samples = as_u32(field(in, "samples")),
		.unsampled_ns = ms_as_ns(field(in, "unsampled_ms")),
		.resource = as_string(field(in, "resource")),
		.blocker = read_blocker(decoder, as_object(field(in, "blocker"))),
		.waiting = read_waiting(decoder, as_object(field(in, "waiting"))),
		.remedies = read_remedies(in),
	};

	read_profile(decoder, in, &stall);
	field_require(in, "duration_ms");
	if (stall.state == STALL_STATE_COUNT)
		*in.bad_key = "state";
	return stall;
}

static struct loop_summary read_loop_summary(struct field in)
{
	return (struct loop_summary){
		.loop = as_u64(field(in, "loop")),
		.pid = as_pid(field(in, "pid")),
		.tid = as_pid(field(in, "tid")),
		.iterations = as_u64(field(in, "iterations")),
		.stalls = as_u64(field(in, "stalls")),
		.ignored = as_u64(field(in, "ignored")),
		.busy_ns = ms_as_ns(field(in, "busy_ms")),
		.off_cpu_ns = ms_as_ns(field(in, "off_cpu_ms")),
		.p50_ns = ms_as_ns(field(in, "p50_ms")),
		.p99_ns = ms_as_ns(field(in, "p99_ms")),
		.max_ns = ms_as_ns(field(in, "max_ms")),
	};
}

static struct summary read_summary(struct decoder *decoder, struct field in)
{
	const struct value *loops = as_array(field(in, "loops"));
	struct field lost = as_object(field(in, "lost"));
	struct summary summary = {
		.duration_ns = ms_as_ns(field(in, "duration_ms")),
		.total = read_loop_summary(as_object(field(in, "total"))),
		.unreported_loops = as_u64(field(in, "unreported_loops")),
	};

	g_array_set_size(decoder->loops, 0);
	for (const struct value *at = loops + 1; at < value_end(loops); at = value_end(at)) {
		struct field item = { at, in.bad_key };
		struct loop_summary loop = read_loop_summary(item);

		if (at->kind == VALUE_OBJECT)
			g_array_append_val(decoder->loops, loop);
	}
	summary.loops = (struct loop_summary *)decoder->loops->data;
	summary.loop_count = decoder->loops->len;
	for (unsigned int i = 0; i < LOSS_COUNT; i++)
		summary.lost[i] = as_u64(field(lost, loss_names[i]));
	return summary;
}

static void read_record(struct decoder *decoder, struct field in, struct record *record)
{
	if (record->type == RECORD_START) {
		decoder->start = read_start(in);
		record->start = &decoder->start;
	} else if (record->type == RECORD_LOOP) {
		decoder->loop = read_loop(in);
		record->loop = &decoder->loop;
	} else if (record->type == RECORD_LOOP_END) {
		decoder->loop_end = read_loop_summary(in);
		record->loop_end = &decoder->loop_end;
	} else if (record->type == RECORD_STATS) {
		decoder->stats = read_stats(in);
		record->stats = &decoder->stats;
	} else if (record->type == RECORD_STALL) {
		decoder->stall = read_stall(decoder, in);
		record->stall = &decoder->stall;
	} else {
		decoder->summary = read_summary(decoder, in);
		record->summary = &decoder->summary;
	}
}

enum line_kind decoder_decode(struct decoder *decoder, const struct cut_line *line,
			      struct decoded *out)
{
	struct field in = { parser_parse(decoder->parser, line->text->str, line->text->len),
			    &out->bad_key };
	unsigned int type;

	decoder->line = line;
	g_ptr_array_set_size(decoder->uncut, 0);
	*out = (struct decoded){ 0 };
	if (!in.value)
		return LINE_NOT_JSON;
	if (!as_string(field(in, "type")))
		return LINE_NOT_A_RECORD;
	type = as_name(field(in, "type"), record_type_names, WRITTEN_RECORD_TYPES, UINT_MAX);
	if (type == UINT_MAX)
		return LINE_UNKNOWN_TYPE;
	if (type == RECORD_START) {
		if (as_u64(field(in, "format")) > RECORD_FORMAT)
			return LINE_LATER_FORMAT;
		field_require(in, "format");
		out->continued = as_bool(field(in, "continued"));
	}
	out->record.type = type;
	read_record(decoder, in, &out->record);
	return out->bad_key ? LINE_BAD_FIELD : LINE_RECORD;
}
