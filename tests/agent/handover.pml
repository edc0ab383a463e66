/*
 * The hand-over protocol of user/agent/core/, for spin: an owner, two spares and two trees.
 *
 * Each atomic block is one hold of the loop's lock. Each tree has one descriptor: LEVEL's
 * is level-triggered, and EDGE's is edge-triggered.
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
#define LEVEL 0
#define EDGE 1
#define NOBODY 255

byte dispatcher = OWNER, sentry = NOBODY, poller = NOBODY;
byte runs[WORKERS] = NOBODY;	/* the tree of each worker's handler */
bool alarmed[WORKERS];		/* an alarm names this worker's present iteration */
bool woken;			/* the block's futex has changed since the sentry read it */
bool bell, recall;
bool retired, returned;
bool ready[TREES], queued[TREES];
bool masked;			/* LEVEL's descriptor */
bool reported[TREES];		/* by the kernel, to a thread that has yet to take the lock */
byte to_come = 4;

#define busy(t) (runs[0] == t || runs[1] == t || runs[2] == t)
#define instance_readable (bell || (ready[LEVEL] && !masked) || ready[EDGE])
#define runnable(t) (queued[t] && !busy(t))
#define settled(t) (!(ready[t] || queued[t]) || busy(t))
#define free_spare(w) (runs[w] == NOBODY && dispatcher != w)

inline ask_kernel() {
	bell = false;
	reported[LEVEL] = ready[LEVEL] && !masked;
	reported[EDGE] = ready[EDGE];
	ready[EDGE] = false
}

inline admit(outdated) {
	masked = masked || (reported[LEVEL] && busy(LEVEL));
	queued[LEVEL] = queued[LEVEL] || (reported[LEVEL] && !busy(LEVEL) && !outdated);
	queued[EDGE] = queued[EDGE] || reported[EDGE];
	reported[LEVEL] = false;
	reported[EDGE] = false
}

inline begin(t) {
	assert(dispatcher == me && !busy(t) && (t == EDGE || ready[t]));
	queued[t] = false;
	runs[me] = t
}

inline handle() {
	/* It consumes its event at some point, and then may be stuck for ever. */
	ready[LEVEL] = ready[LEVEL] && runs[me] != LEVEL;
	if
	:: skip
	:: skip;
end_stuck:	false
	fi
}

inline finish() {
	runs[me] = NOBODY;
	returned = true;
	masked = masked && busy(LEVEL);
	if
	:: dispatcher != me && me != OWNER -> bell = true
	:: dispatcher != me && me == OWNER -> dispatcher = OWNER; recall = recall || poller != NOBODY
	:: else
	fi
}

inline start_handler() {
	if
	:: runnable(LEVEL) -> begin(LEVEL)
	:: runnable(EDGE) -> begin(EDGE)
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
end_wait:	atomic { instance_readable; ask_kernel() };
		atomic { assert(dispatcher == OWNER); alarmed[me] = false; admit(returned) }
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
		:: runs[me] == NOBODY -> ask_kernel(); admit(false)
		:: else
		fi
	   };
	   if
	   :: runs[me] != NOBODY -> handle(); atomic { finish() }
	   :: else ->
		atomic {
			if
			:: !retired && dispatcher == me && (!(runnable(LEVEL) || runnable(EDGE)) || bell) ->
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
	:: atomic { to_come > 0 && !ready[LEVEL] -> to_come--; ready[LEVEL] = true }
	:: atomic { to_come > 0 && !ready[EDGE] -> to_come--; ready[EDGE] = true }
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
			assert(settled(LEVEL) && settled(EDGE))
		:: else -> assert(retired || !(free_spare(1) || free_spare(2)))
		fi;
		assert(runs[OWNER] != NOBODY || dispatcher == OWNER);
		break
	od
}
