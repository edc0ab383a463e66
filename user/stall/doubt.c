#include "stall/doubt.h"

#include <sys/syscall.h>

/* One stack that lacks the loop's driver could be a mistake of unwinding. */
#define SAMPLES_TO_PAUSE 2
#define SAMPLES_TO_PROVE_SPIN 32

enum whereabouts doubt_iteration(const struct wait_facts *own, const struct scene *scene,
				 const struct stack *stack, bool held)
{
	bool waits_for_work = scene->state == PROBE_BLOCKED && scene->syscall == SYS_futex && !held;

	if (waits_for_work && wait_is_modest(own) && !stack_has_driver(stack))
		return LOOP_LEFT;
	return stack_whereabouts(stack, own);
}

enum whereabouts doubt_spin(struct doubt *doubt, const struct scene *scene,
			    const struct stack *stack)
{
	if (doubt->vouched)
		return LOOP_INSIDE;
	if (doubt->outside || stack_moves_data(stack))
		return LOOP_LEFT;
	doubt->proof += scene->state == PROBE_RUNNING;
	return doubt->proof < SAMPLES_TO_PROVE_SPIN ? LOOP_PERHAPS_LEFT : LOOP_INSIDE;
}

bool doubt_weigh(struct doubt *doubt, enum whereabouts where)
{
	bool vouches = where == LOOP_INSIDE || (where == LOOP_UNKNOWN && !doubt->outside);

	doubt->outside = vouches ? 0 : doubt->outside + (where == LOOP_LEFT);
	doubt->doubted |= where == LOOP_PERHAPS_LEFT;
	doubt->vouched |= vouches;
	return vouches;
}

bool doubt_is_settled(const struct doubt *doubt)
{
	return doubt->outside >= SAMPLES_TO_PAUSE;
}

bool doubt_remains(const struct doubt *doubt, bool came_back)
{
	return !doubt->vouched && (doubt->outside || (doubt->doubted && !came_back));
}
