/* Unwinds copies of this program that are stopped in awkward places. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <ucontext.h>

#include "stack/survey.h"
#include "tracee.h"

/* Keeps a function, and the call before it, from being optimised away. */
#define SCENE static __attribute__((noinline)) void
#define NO_TAIL_CALL() __asm__ volatile("" ::: "memory")

#define STEPS 5000

SCENE wait_here(void)
{
	dprintf(STDOUT_FILENO, "\n");
	for (;;)
		pause();
}

/* Called through this, it is not known never to return. */
static void (*volatile rest)(void) = wait_here;

SCENE plain(void)
{
	rest();
	NO_TAIL_CALL();
}

SCENE on_signal(int number)
{
	rest(); /* NOLINT(bugprone-signal-handler,cert-sig30-c): the signal is synchronous */
	NO_TAIL_CALL();
}

SCENE in_handler(void)
{
	signal(SIGUSR1, on_signal);
	raise(SIGUSR1);
	NO_TAIL_CALL();
}

SCENE in_coroutine(void)
{
	static char stack[1 << 16];
	ucontext_t context;

	getcontext(&context);
	context.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	context.uc_link = NULL;
	makecontext(&context, plain, 0);
	setcontext(&context);
}

static void *thread_body(void *first_thread)
{
	pthread_join((pthread_t)first_thread, NULL);
	plain();
	return NULL;
}

SCENE in_last_thread(void)
{
	pthread_t thread;

	pthread_create(&thread, NULL, thread_body, (void *)pthread_self());
	pthread_exit(NULL);
}

/* Code that sets up a frame and calls its argument. */
SCENE in_generated_code(void)
{
#if defined(__x86_64__)
	static const uint8_t code[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#else
	static const uint32_t code[] = { 0xa9be7bfd, 0x910003fd, 0xd63f0000, 0xa8c27bfd,
					 0xd65f03c0 };
#endif
	char *page = mmap(NULL, sizeof(code), PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(page, code, sizeof(code));
	__builtin___clear_cache(page, page + sizeof(code));
	((void (*)(void (*)(void)))page)(plain);
	NO_TAIL_CALL();
}

SCENE below_the_copy(void)
{
	volatile char padding[2 * TRACEE_STACK_BYTES];

	padding[0] = 0;
	plain();
	(void)padding[0];
}

static int compare(const void *a, const void *b)
{
	return strcmp(a, b);
}

/* Passes through PLT stubs, the vDSO, and callbacks from libc. */
SCENE busy(void)
{
	char words[4][24];
	struct timespec now;

	dprintf(STDOUT_FILENO, "\n");
	while (rest) {
		for (size_t i = 0; i < G_N_ELEMENTS(words); i++) {
			clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
			snprintf(words[i], sizeof(words[i]), "%ld", now.tv_nsec);
		}
		qsort(words, G_N_ELEMENTS(words), sizeof(words[0]), compare);
	}
}

static void (*const scenes[])(void) = {
	plain, in_handler, in_coroutine, in_last_thread, in_generated_code, below_the_copy, busy
};

struct fixture {
	struct symbols *symbols;
	struct space *space;
	struct stack *stack;
	pid_t pid;
};

static pid_t start_scene(void (*scene)(void))
{
	char index[] = "0";

	while (scenes[index[0] - '0'] != scene)
		index[0]++;
	return tracee_start((const char *const[]){ "/proc/self/exe", index, NULL });
}

static void start(struct fixture *f, void (*scene)(void), char *const *app_roots)
{
	f->pid = start_scene(scene);
	f->space = space_new(f->symbols, f->pid, app_roots);
}

static const struct frame *find(const struct stack *stack, const char *function)
{
	for (unsigned int i = 0; i < stack->depth; i++)
		if (!g_strcmp0(stack->frames[i].function, function))
			return &stack->frames[i];
	return NULL;
}

/* On a slow machine, names and lines can be a few samples late. */
static struct stack *sample_at_rest(struct fixture *f, pid_t tid)
{
	const struct frame *waiter;

	do {
		stack_unref(f->stack);
		f->stack = tracee_stack(f->space, tid, SPACE_LINES);
		waiter = find(f->stack, "wait_here");
	} while (!find(f->stack, "pause") || !waiter || !waiter->line);
	return f->stack;
}

static struct stack *play(void **state, void (*scene)(void))
{
	struct fixture *f = *state;

	start(f, scene, NULL);
	return sample_at_rest(f, f->pid);
}

static void frames_are_named_down_to_the_entry_point(void **state)
{
	const struct stack *stack = play(state, plain);

	assert_true(stack->complete);
	assert_true(find(stack, "pause") < find(stack, "plain"));
	assert_true(find(stack, "plain") < find(stack, "main"));
	assert_true(g_str_has_suffix(find(stack, "wait_here")->file, "tests/unit/test_unwind.c"));
	assert_non_null(find(stack, "pause")->build_id);
	assert_false(find(stack, "pause")->own);
	assert_true(find(stack, "wait_here")->own);
	assert_false(find(stack, "_start")->own);
}

static void app_root_says_which_code_is_own(void **state)
{
	g_autofree char *program = g_file_read_link("/proc/self/exe", NULL);
	struct fixture *f = *state;

	start(f, plain, (char *const[]){ "/elsewhere", NULL });
	assert_false(find(sample_at_rest(f, f->pid), "wait_here")->own);

	space_free(f->space);
	f->space = space_new(f->symbols, f->pid, (char *const[]){ "/elsewhere", program, NULL });
	assert_true(find(sample_at_rest(f, f->pid), "wait_here")->own);
	assert_false(find(f->stack, "_start")->own);
}

static void a_signal_frame_leads_to_the_interrupted_code(void **state)
{
	const struct stack *stack = play(state, in_handler);

	assert_non_null(find(stack, "on_signal"));
	assert_non_null(find(stack, "in_handler"));
	assert_true(stack->complete);
}

static void a_coroutines_stack_is_not_complete(void **state)
{
	assert_false(play(state, in_coroutine)->complete);
}

static void a_stack_longer_than_its_copy_is_not_complete(void **state)
{
	const struct stack *stack = play(state, below_the_copy);

	assert_non_null(find(stack, "below_the_copy"));
	assert_null(find(stack, "_start"));
	assert_false(stack->complete);
}

static void generated_code_is_crossed_but_not_trusted(void **state)
{
	const struct stack *stack = play(state, in_generated_code);

	assert_null(find(stack, "plain")[1].module);
	assert_string_equal(find(stack, "plain")[2].function, "in_generated_code");
	assert_non_null(find(stack, "_start"));
	assert_false(stack->complete);
}

static pid_t other_thread(pid_t pid)
{
	g_autofree char *path = g_strdup_printf("/proc/%d/task", pid);
	g_autoptr(GDir) threads = g_dir_open(path, 0, NULL);
	pid_t tid;

	do
		tid = (pid_t)strtol(g_dir_read_name(threads), NULL, 10);
	while (tid == pid);
	return tid;
}

static void a_thread_is_complete_even_after_the_first_has_exited(void **state)
{
	struct fixture *f = *state;

	start(f, in_last_thread, NULL);
	assert_non_null(find(sample_at_rest(f, other_thread(f->pid)), "thread_body"));
	assert_true(f->stack->complete);
}

static void every_instruction_unwinds_to_the_start(void **state)
{
	struct fixture *f = *state;
	bool seen_vdso = false;

#if defined(__aarch64__)
	skip(); /* there, the vDSO has no unwind tables */
#endif
	start(f, busy, NULL);
	do {
		stack_unref(f->stack);
		f->stack = tracee_stack(f->space, f->pid, SPACE_FUNCTIONS);
	} while (!f->stack->complete || !find(f->stack, "busy"));

	for (int step = 0; step < STEPS; step++) {
		struct capture capture = step ? tracee_step(f->pid) : tracee_stop(f->pid);

		stack_unref(f->stack);
		f->stack = space_unwind(f->space, &capture, SPACE_FUNCTIONS);
		capture_clear(&capture);
		assert_true(f->stack->complete);
		assert_non_null(find(f->stack, "busy"));
		assert_true(f->stack->frames[0].function || !f->stack->frames[0].own);
		seen_vdso |= g_str_equal(f->stack->frames[0].module, "[vdso]");
	}
	assert_true(seen_vdso);
}

static void names_outlive_the_process(void **state)
{
	struct fixture *f = *state;
	struct capture capture;

	start(f, plain, NULL);
	space_prepare(f->space);
	capture = tracee_stop(f->pid);
	tracee_end(f->pid);
	f->pid = 0;
	space_retire(f->space);
	do {
		stack_unref(f->stack);
		f->stack = space_unwind(f->space, &capture, SPACE_LINES);
	} while (!find(f->stack, "plain") || !find(f->stack, "plain")->line);
	assert_true(f->stack->complete);
	capture_clear(&capture);
}

/* Words are swapped, so that the stack is still full of plausible addresses. */
static void a_scrambled_stack_gives_no_frame_outside_code(void **state)
{
	g_autoptr(GRand) chance = g_rand_new_with_seed(1);
	struct fixture *f = *state;
	struct capture capture;
	uint64_t *words;
	size_t size;

	play(state, in_handler);
	capture = tracee_stop(f->pid);
	words = (uint64_t *)g_bytes_get_data(capture.stack, &size);
	for (int round = 0; round < STEPS; round++) {
		uint64_t *a = &words[g_rand_int_range(chance, 0, size / sizeof(*words))];
		uint64_t *b = &words[g_rand_int_range(chance, 0, 64)], word = *a;

		*a = *b;
		*b = word;
		stack_unref(f->stack);
		f->stack = space_unwind(f->space, &capture, SPACE_FUNCTIONS);
		assert_non_null(f->stack->frames[f->stack->depth - 1].module);
	}
	capture_clear(&capture);
}

static unsigned int count_descriptors(void)
{
	g_autoptr(GDir) descriptors = g_dir_open("/proc/self/fd", 0, NULL);
	unsigned int count = 0;

	while (g_dir_read_name(descriptors))
		count++;
	return count;
}

static void processes_that_have_gone_leave_no_descriptors(void **state)
{
	unsigned int before = count_descriptors();
	struct fixture *f = *state;

	for (int i = 0; i < 20; i++) {
		play(state, plain);
		tracee_end(f->pid);
		f->pid = 0;
		g_clear_pointer(&f->space, space_free);
	}
	/* A reader of DWARF takes a moment to let go. */
	for (int waited_ms = 0; waited_ms < 60000 && count_descriptors() > before; waited_ms++)
		g_usleep(G_TIME_SPAN_MILLISECOND);
	assert_true(count_descriptors() <= before);
}

static void collect(const struct module_survey *module, void *modules)
{
	g_array_append_val(modules, *module);
}

static void a_survey_lists_the_executable_first(void **state)
{
	g_autoptr(GArray) modules = g_array_new(FALSE, FALSE, sizeof(struct module_survey));
	const struct module_survey *first;
	struct fixture *f = *state;
	bool readable;

	play(state, plain);
	assert_int_equal(space_survey(f->space, collect, modules), 0);
	first = (const struct module_survey *)modules->data;
	assert_true(g_str_has_suffix(first->path, "/test_unwind"));
	assert_true(first->own && first->unwind_tables && first->lines);
	assert_int_equal(first->symbols, SURVEY_ALL_SYMBOLS);
	assert_false(first[1].own);
	assert_null(space_runtime(f->space, &readable));
}

static int set_up(void **state)
{
	struct fixture *f = *state = g_new0(struct fixture, 1);

	f->symbols = symbols_new(NULL);
	return 0;
}

static int tear_down(void **state)
{
	struct fixture *f = *state;

	if (f->pid)
		tracee_end(f->pid);
	stack_unref(f->stack);
	space_free(f->space);
	symbols_free(f->symbols);
	g_free(f);
	return 0;
}

#define TEST(name) cmocka_unit_test_setup_teardown(name, set_up, tear_down)

int main(int argc, char **argv)
{
	const struct CMUnitTest tests[] = {
		TEST(frames_are_named_down_to_the_entry_point),
		TEST(app_root_says_which_code_is_own),
		TEST(a_signal_frame_leads_to_the_interrupted_code),
		TEST(a_coroutines_stack_is_not_complete),
		TEST(a_stack_longer_than_its_copy_is_not_complete),
		TEST(generated_code_is_crossed_but_not_trusted),
		TEST(a_thread_is_complete_even_after_the_first_has_exited),
		TEST(every_instruction_unwinds_to_the_start),
		TEST(names_outlive_the_process),
		TEST(a_scrambled_stack_gives_no_frame_outside_code),
		TEST(processes_that_have_gone_leave_no_descriptors),
		TEST(a_survey_lists_the_executable_first),
	};

	if (argc > 1) {
		scenes[argv[1][0] - '0']();
		return 1;
	}
	alarm(120); /* the limit of every wait for a condition */
	return cmocka_run_group_tests(tests, NULL, NULL);
}
