/*
 * The hand-over protocol of user/agent/core/, for spin: an owner, two spares and two trees.
 *
 * Each atomic block is one hold of the loop's lock. Every tree has one level-triggered descriptor.
 * Handlers may return at any moment or never, alarms come at any moment and may be late, and the
 * owner may drop privileges.
 *
 * Checked: no tree runs twice at once; no event is delivered twice; only the dispatcher starts
 * handlers; only one spare polls; no retired spare starts a handler; and whenever every thread is
 * asleep, no wake-up has been lost.
 */
#define OWNER 0
#define WORKERS 3
#define TREES 2
#define NOBODY 255

byte dispatcher = OWNER, sentry = NOBODY, poller = NOBODY;
byte runs[WORKERS] = NOBODY;	/* the tree of each worker's handler */
bool alarmed[WORKERS];		/* an alarm names this worker's present iteration */
bool woken;			/* the block's futex has changed since the sentry read it */
bool bell, recall;
bool retired, returned;
bool ready[TREES], masked[TREES], queued[TREES];
bool reported[TREES];		/* by the kernel to the owner, which has not yet taken the lock */
byte to_come = 4;

#define busy(t) (runs[0] == t || runs[1] == t || runs[2] == t)
#define reportable(t) (ready[t] && !masked[t])
#define instance_readable (bell || reportable(0) || reportable(1))
#define runnable(t) (queued[t] && !busy(t))
#define free_spare(w) (runs[w] == NOBODY && dispatcher != w)

inline admit(t, outdated) {
	if
	:: busy(t) -> masked[t] = true
	:: !busy(t) && !outdated -> queued[t] = true
	:: else
	fi
}

inline begin(t) {
	assert(dispatcher == me && !busy(t) && ready[t]);
	queued[t] = false;
	runs[me] = t
}

inline handle() {
	/* It consumes its event at some point, and then may be stuck for ever. */
	ready[runs[me]] = false;
	if
	:: skip
	:: skip;
end_stuck:	false
	fi
}

inline finish() {
	runs[me] = NOBODY;
	returned = true;
	masked[0] = masked[0] && busy(0);
	masked[1] = masked[1] && busy(1);
	if
	:: dispatcher != me && me != OWNER -> bell = true
	:: dispatcher != me && me == OWNER -> dispatcher = OWNER; recall = recall || poller != NOBODY
	:: else
	fi
}

inline start_handler() {
	if
	:: runnable(0) -> begin(0)
	:: runnable(1) -> begin(1)
	:: else
	fi
}

active proctype owner() {
	byte me = OWNER;

	do
	:: atomic {
		start_handler();
		returned = false
	   };
	   if
	   :: runs[me] != NOBODY ->
		if
		:: skip
		:: atomic { !retired -> retired = true; woken = true; recall = recall || poller != NOBODY }
		fi;
		handle();
		atomic { finish() }
	   :: else ->
end_wait:	atomic {
			instance_readable;
			bell = false;
			reported[0] = reportable(0);
			reported[1] = reportable(1)
		};
		atomic {
			assert(dispatcher == OWNER);
			alarmed[me] = false;
			if :: reported[0] -> admit(0, returned) :: else fi;
			if :: reported[1] -> admit(1, returned) :: else fi;
			reported[0] = false;
			reported[1] = false
		}
	   fi
	od
}

active [WORKERS - 1] proctype spare() {
	byte me = _pid;

end_parked:
	do
	:: atomic {
		retired;
		if :: dispatcher == me -> dispatcher = OWNER :: else fi;
		break
	   }
	:: atomic {
		!retired && dispatcher == me;
		alarmed[me] = false;
		start_handler();
		if
		:: runs[me] == NOBODY ->
			bell = false;
			if :: reportable(0) -> admit(0, false) :: else fi;
			if :: reportable(1) -> admit(1, false) :: else fi
		:: else
		fi
	   };
	   if
	   :: runs[me] != NOBODY -> handle(); atomic { finish() }
	   :: else ->
		atomic {
			if
			:: !retired && dispatcher == me && (!(runnable(0) || runnable(1)) || bell) ->
				assert(poller == NOBODY);
				poller = me
			:: else
			fi
		};
		if
		:: poller == me ->
end_poll:		instance_readable || recall;
			atomic { poller = NOBODY; recall = false }
		:: else
		fi
	   fi
	:: atomic {
		!retired && dispatcher != me && sentry == NOBODY;
		woken = false;
		if
		:: alarmed[dispatcher] && runs[dispatcher] != NOBODY ->
			bell = bell || poller != NOBODY;
			dispatcher = (poller != NOBODY -> poller : me)
		:: else -> sentry = me
		fi
	   };
	   if
	   :: sentry == me ->
end_sentry:	woken;
		sentry = NOBODY
	   :: else
	   fi
	od
}

active proctype world() {
	do
	:: atomic { to_come > 0 && !ready[0] -> to_come--; ready[0] = true }
	:: atomic { to_come > 0 && !ready[1] -> to_come--; ready[1] = true }
	/* loopwatch goes on raising while an iteration lasts, for as long as that changes anything. */
	:: atomic {
		runs[dispatcher] != NOBODY && (!alarmed[dispatcher] || (sentry != NOBODY && !woken));
		alarmed[dispatcher] = true;
		woken = true
	   }
	:: timeout ->
		/* Only a busy tree's event may be left, unless the dispatcher is stuck for good. */
		if
		:: runs[dispatcher] == NOBODY ->
			assert((!ready[0] || busy(0)) && (!ready[1] || busy(1)))
		:: else -> assert(retired || !(free_spare(1) || free_spare(2)))
		fi;
		assert(runs[OWNER] != NOBODY || dispatcher == OWNER);
		break
	od
}
