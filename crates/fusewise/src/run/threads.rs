//! The thread pool.
//!
//! Each thread starts on its own contiguous share of a kernel's tasks, so the same core meets the same data from
//! one kernel to the next, and then helps with the far ends of the others' shares. The calling thread works too, and
//! never waits for a worker that has yet to wake.

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use std::thread::Thread;
use std::time::{Duration, Instant};

/// A worker stays awake this long after a kernel, which bridges the gap to the next one in a loop.
const SPIN: Duration = Duration::from_micros(200);

/// What each thread does, given its number and its tasks.
pub(crate) type Work<'a> = dyn Fn(usize, &mut dyn Iterator<Item = usize>) + Sync + 'a;

/// One thread's tasks, on a cache line of their own. It takes them from the front, and its helpers from the back.
#[repr(align(128))]
struct Share {
    tasks: Range<usize>,
    claims: AtomicUsize,
    stolen: AtomicUsize,
}

impl Share {
    /// Whether a task is left, which the caller must then take.
    fn claim(&self) -> bool {
        self.claims.fetch_add(1, Relaxed) < self.tasks.len()
    }

    fn steal(&self) -> Option<usize> {
        self.claim().then(|| self.tasks.end - 1 - self.stolen.fetch_add(1, Relaxed))
    }
}

struct Job<'a> {
    shares: Vec<Share>,
    work: &'a Work<'a>,
    panicked: AtomicBool,
}

impl Job<'_> {
    fn take_part(&self, participant: usize) {
        let own = &self.shares[participant];
        let others = self.shares[participant + 1..].iter().chain(&self.shares[..participant]);
        let stolen = others.flat_map(|share| std::iter::from_fn(|| share.steal()));
        let mut tasks = own.tasks.clone().take_while(|_| own.claim()).chain(stolen);
        if catch_unwind(AssertUnwindSafe(|| (self.work)(participant, &mut tasks))).is_err() {
            self.panicked.store(true, Relaxed);
        }
    }
}

#[derive(Default)]
struct Board {
    /// Counts jobs, so that a worker can tell a new one.
    posted: AtomicUsize,
    job: AtomicPtr<Job<'static>>,
    /// The workers that may be looking at `job`.
    inside: AtomicUsize,
}

#[derive(Default)]
pub(crate) struct Threads {
    board: Arc<Board>,
    workers: Vec<Thread>,
}

impl Threads {
    /// Has up to `threads` threads call `work` with their number and their tasks. The caller is number zero.
    pub fn run(&mut self, threads: usize, tasks: usize, work: &Work<'_>) {
        let threads = self.hire(threads.min(tasks));
        if threads <= 1 {
            return work(0, &mut (0..tasks));
        }
        let edge = |number: usize| (tasks as u128 * number as u128 / threads as u128) as usize;
        let share = |number| Share { tasks: edge(number)..edge(number + 1), claims: 0.into(), stolen: 0.into() };
        let shares = (0..threads).map(share).collect();
        let job = Job { shares, work, panicked: false.into() };
        self.board.job.store((&raw const job).cast_mut().cast(), SeqCst);
        self.board.posted.fetch_add(1, SeqCst);
        self.workers[..threads - 1].iter().for_each(Thread::unpark);
        job.take_part(0);
        self.board.job.store(std::ptr::null_mut(), SeqCst);
        wait_until(|| self.board.inside.load(SeqCst) == 0, || std::thread::sleep(SPIN / 4));
        if job.panicked.into_inner() {
            resume_unwind(Box::new("a kernel panicked"));
        }
    }

    /// Starts workers until there are this many threads, or the system refuses. Gives the number to use.
    fn hire(&mut self, threads: usize) -> usize {
        while self.workers.len() + 1 < threads && crate::memory::has_room_for_a_thread() {
            let (board, number) = (Arc::clone(&self.board), self.workers.len() + 1);
            match std::thread::Builder::new().name(format!("fusewise-{number}")).spawn(move || serve(&board, number)) {
                Ok(worker) => self.workers.push(worker.thread().clone()),
                Err(_) => break,
            }
        }
        threads.min(self.workers.len() + 1)
    }
}

fn serve(board: &Board, participant: usize) -> ! {
    let mut seen = 0;
    loop {
        wait_until(|| board.posted.load(SeqCst) != seen, std::thread::park);
        seen = board.posted.load(SeqCst);
        board.inside.fetch_add(1, SeqCst);
        // SAFETY: the caller withdraws a job and then waits for `inside` to reach zero before dropping it.
        let job = unsafe { board.job.load(SeqCst).as_ref() };
        let needed = job.map(|job| participant < job.shares.len());
        if let (Some(job), Some(true)) = (job, needed) {
            let _span = crate::trace::helping();
            job.take_part(participant);
        }
        board.inside.fetch_sub(1, SeqCst);
        if needed == Some(false) {
            std::thread::park();
        }
    }
}

/// Spins for a short while, and rests between looks after that.
pub(super) fn wait_until(done: impl Fn() -> bool, rest: impl Fn()) {
    let began = Instant::now();
    let mut looks = 0u32;
    while !done() {
        looks = looks.wrapping_add(1);
        if !looks.is_multiple_of(64) {
            std::hint::spin_loop();
        } else if began.elapsed() < SPIN {
            std::thread::yield_now();
        } else {
            rest();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Barrier, Mutex};

    use super::*;

    /// The tasks that each thread took, in order, when none may start another before the others have.
    fn in_lockstep(threads: &mut Threads, count: usize, each: usize) -> Vec<Vec<usize>> {
        let (barrier, taken) = (Barrier::new(count), Mutex::new(vec![Vec::new(); count]));
        threads.run(count, count * each, &|participant, tasks| {
            for task in tasks {
                taken.lock().unwrap()[participant].push(task);
                barrier.wait();
            }
        });
        taken.into_inner().unwrap()
    }

    #[test]
    fn every_task_runs_once_on_any_number_of_threads() {
        let mut threads = Threads::default();
        for (count, tasks) in [1, 5, 2, 3].into_iter().flat_map(|count| [0, 1, 4, 7, 1000, 1001].map(|n| (count, n))) {
            let runs: Vec<_> = (0..tasks).map(|_| AtomicUsize::new(0)).collect();
            threads.run(count, tasks, &|participant, tasks| {
                assert!(participant < count);
                tasks.for_each(|task| _ = runs[task].fetch_add(1, Relaxed));
            });
            assert!(runs.iter().all(|runs| runs.load(Relaxed) == 1), "{tasks} tasks on {count} threads");
        }
    }

    #[test]
    fn a_thread_keeps_its_tasks_from_one_kernel_to_the_next() {
        let mut threads = Threads::default();
        assert_eq!(in_lockstep(&mut threads, 2, 3), [[0, 1, 2], [3, 4, 5]]);
        assert_eq!(in_lockstep(&mut threads, 2, 3), [[0, 1, 2], [3, 4, 5]]);
    }

    #[test]
    fn a_late_thread_is_helped_from_the_far_end_of_its_share() {
        let taken = Mutex::new(Vec::new());
        Threads::default().run(2, 6, &|participant, tasks| {
            if participant == 0 {
                taken.lock().unwrap().extend(tasks);
            }
        });
        assert_eq!(taken.into_inner().unwrap(), [0, 1, 2, 5, 4, 3]);
    }

    #[test]
    fn a_panic_reaches_the_caller_and_leaves_the_pool_working() {
        let mut threads = Threads::default();
        assert!(catch_unwind(AssertUnwindSafe(|| threads.run(2, 2, &|_, _| resume_unwind(Box::new(()))))).is_err());
        assert_eq!(in_lockstep(&mut threads, 2, 1), [[0], [1]]);
    }
}
