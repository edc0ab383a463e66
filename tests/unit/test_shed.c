#include <linux/mount.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/inotify.h>
#include <sys/syscall.h>

#include <cmocka.h>

#include "act/shed.h"
#include "act/shed_block.h"
#include "fake_agent.h"

static struct {
	void *action, *loop;
	struct loopwatch_block *block;
} scene;

static const struct alarm lasting = { .stall = 1,
				      .own_tid = FAKE_TID,
				      .lasts = fake_agent_stall_lasts };

static int set_up(void **state)
{
	struct action_loop facts = fake_agent_loop();

	scene.block = fake_agent_block();
	shed_action.open(facts.rule, 1, &scene.action);
	scene.loop = shed_action.join(scene.action, &facts);
	return 0;
}

static int tear_down(void **state)
{
	shed_action.leave(scene.loop);
	shed_action.close(scene.action);
	shed_block_unmap(scene.block);
	return 0;
}

static struct stall describe(uint64_t id)
{
	struct stall stall = { .id = id, .state = STALL_ENDED };

	shed_action.describe(scene.loop, &stall);
	return stall;
}

static void a_file_that_could_fault_is_not_mapped(void **state)
{
	const off_t size = sizeof(struct loopwatch_block);
	int refused[] = { fake_agent_memfd(size, 0), fake_agent_memfd(size - 1, F_SEAL_SHRINK),
			  fake_agent_memfd(size, F_SEAL_SHRINK | F_SEAL_WRITE),
			  open("/dev/zero", O_RDWR) };
	struct loopwatch_block *block = shed_block_map(fake_agent_memfd(size, F_SEAL_SHRINK));

	assert_non_null(block);
	shed_block_unmap(block);
	for (size_t i = 0; i < G_N_ELEMENTS(refused); i++)
		assert_null(shed_block_map(refused[i]));
}

static void every_reason_has_words(void **state)
{
	for (uint32_t reason = 1; reason <= LOOPWATCH_REASON_COUNT; reason++)
		assert_non_null(shed_block_refusal(&(struct loopwatch_block){ .refusal = reason }));
}

static void an_alarm_names_the_iteration_and_its_outcome_is_kept(void **state)
{
	struct loopwatch_thread *thread = &scene.block->threads[0];

	shed_action.raise(scene.loop, &lasting);
	assert_int_equal(thread->alarm, 7);
	assert_int_equal(scene.block->wake, 1);
	*thread = (struct loopwatch_thread){
		FAKE_TID, 8, 7, .relieved = 7, .events = 3, .spares = 6
	};
	shed_action.clear(scene.loop, &lasting);
	*thread = (struct loopwatch_thread){ FAKE_TID, 9, 9, .relieved = 9, .events = 50 };
	assert_int_equal(describe(1).remedies.shed.events, 3);
	assert_int_equal(describe(1).remedies.shed.spares, 2);
	assert_null(describe(1).remedies.shed.skipped);
	assert_non_null(strstr(describe(2).remedies.shed.skipped, "ended before"));
}

static bool has_ended(const struct alarm *alarm)
{
	return false;
}

static void a_stall_that_has_ended_is_not_signalled(void **state)
{
	struct alarm late = lasting;

	late.lasts = has_ended;
	shed_action.raise(scene.loop, &late);
	assert_int_equal(scene.block->wake, 0);
}

static void starvation_is_judged_at_each_alarm(void **state)
{
	struct alarm starved = lasting;

	starved.starved = CAUSE_THROTTLED;
	shed_action.raise(scene.loop, &starved);
	assert_int_equal(scene.block->wake, 0);
	assert_non_null(strstr(describe(1).remedies.shed.skipped, "throttled"));
	shed_action.raise(scene.loop, &lasting);
	assert_int_equal(scene.block->wake, 1);
}

static void a_block_that_is_replaced_is_found_during_the_stall(void **state)
{
	scene.block->magic = 0;
	shed_block_unmap(scene.block);
	shed_action.raise(scene.loop, &lasting);
	scene.block = fake_agent_block();
	shed_action.tick(scene.action, 0);
	shed_action.raise(scene.loop, &lasting);
	assert_int_equal(scene.block->threads[0].alarm, 7);
}

static void inspection_tells_a_refusal(void **state)
{
	assert_false(shed_inspect(getppid()).loaded);
	assert_null(shed_inspect(getpid()).refusal);
	scene.block->refusal = LOOPWATCH_REASON_OFF;
	assert_true(shed_inspect(getpid()).loaded);
	assert_int_equal(shed_inspect(getpid()).loops, 0);
	assert_string_equal(shed_inspect(getpid()).refusal, "LOOPWATCH_SHED is off");
}

static void a_block_out_of_reach_is_explained(void **state)
{
	scene.block->version++;
	assert_non_null(strstr(shed_inspect(getpid()).refusal, geteuid() ? "CAP_" : "version"));
}

static void the_block_of_a_closed_loop_is_no_problem(void **state)
{
	struct loopwatch_block *closed = fake_agent_block();
	const char *refusal;

	closed->magic = 0;
	refusal = shed_inspect(getpid()).refusal;
	shed_block_unmap(closed);
	assert_null(refusal);
}

/* At the root of a mount that is attached nowhere, a file's path is a slash and its name. */
static void a_file_that_only_has_a_blocks_name_is_not_opened(void **state)
{
	int context = syscall(SYS_fsopen, "tmpfs", 0), opens = inotify_init1(IN_NONBLOCK), fd;
	g_autofree char *path = NULL;
	char event[256];
	void *mapping;

	if (syscall(SYS_fsconfig, context, FSCONFIG_CMD_CREATE, NULL, NULL, 0))
		skip();
	fd = openat(syscall(SYS_fsmount, context, 0, 0), "memfd:" LOOPWATCH_BLOCK_NAME " (deleted)",
		    O_RDWR | O_CREAT, 0600);
	mapping = mmap(NULL, 1, PROT_READ, MAP_SHARED, fd, 0);
	path = g_strdup_printf("/proc/self/fd/%d", fd);
	assert_true(inotify_add_watch(opens, path, IN_CLOSE_WRITE) >= 0);
	assert_true(shed_inspect(getpid()).loaded);
	munmap(mapping, 1);
	assert_int_equal(read(opens, event, sizeof(event)), -1);
}

#define scene_test(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_file_that_could_fault_is_not_mapped),
		cmocka_unit_test(every_reason_has_words),
		scene_test(a_block_out_of_reach_is_explained),
	};
	const struct CMUnitTest privileged[] = {
		scene_test(an_alarm_names_the_iteration_and_its_outcome_is_kept),
		scene_test(a_stall_that_has_ended_is_not_signalled),
		scene_test(starvation_is_judged_at_each_alarm),
		scene_test(a_block_that_is_replaced_is_found_during_the_stall),
		scene_test(inspection_tells_a_refusal),
		scene_test(the_block_of_a_closed_loop_is_no_problem),
		cmocka_unit_test(a_file_that_only_has_a_blocks_name_is_not_opened),
	};

	/* Not even a process's own map_files can be opened without privilege. */
	return cmocka_run_group_tests(tests, NULL, NULL) ||
	       (!geteuid() && cmocka_run_group_tests(privileged, NULL, NULL));
}
