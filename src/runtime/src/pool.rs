//! A thread pool per call, watched by the calling thread.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use rayon::iter::{ParallelBridge, ParallelIterator};

const WATCH_INTERVAL: Duration = Duration::from_millis(50);
/// Walks of a tree recurse, and one-hot columns can make it thousands of nodes deep.
const STACK_BYTES: usize = 16 << 20;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("the computation was cancelled")]
pub struct Cancelled;

#[derive(Debug, thiserror::Error)]
#[error("could not start the worker threads: {0}")]
pub struct PoolError(#[from] rayon::ThreadPoolBuildError);

/// All that workers share with the calling thread: a cancel flag and a progress counter.
#[derive(Debug, Default)]
pub struct Control {
    cancelled: AtomicBool,
    progress: AtomicU64,
}

impl Control {
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    #[inline]
    pub fn check(&self) -> Result<(), Cancelled> {
        if self.cancelled.load(Relaxed) {
            Err(Cancelled)
        } else {
            Ok(())
        }
    }

    pub fn advance(&self) {
        self.progress.fetch_add(1, Relaxed);
    }

    pub fn progress(&self) -> u64 {
        self.progress.load(Relaxed)
    }
}

/// Runs `work` on `n_threads` new threads, and calls `watch` on this thread until it ends.
///
/// The pool lives for one call because rayon's global pool hangs in a forked child.
pub fn run<T: Send>(
    n_threads: usize,
    work: impl FnOnce(&Control) -> T + Send,
    mut watch: impl FnMut(&Control),
) -> Result<T, PoolError> {
    let mut threads = Vec::new();
    let pool = rayon::ThreadPoolBuilder::new()
        .num_threads(n_threads.max(1))
        .spawn_handler(|thread| {
            threads.push(
                std::thread::Builder::new()
                    .stack_size(STACK_BYTES)
                    .spawn(|| thread.run())?,
            );
            Ok(())
        })
        .build()?;
    let control = Control::default();
    let mut result = None;
    pool.in_place_scope(|scope| {
        // The sender is dropped when the work returns or unwinds, which ends the watch.
        let (running, finished) = channel::<()>();
        scope.spawn(|_| {
            let _running = running;
            result = Some(work(&control));
        });
        while finished.recv_timeout(WATCH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
            watch(&control);
        }
    });
    drop(pool);
    // The next call's threads take over the allocator's arenas, and the memory freed in them, only
    // if these have ended.
    threads.into_iter().for_each(|thread| drop(thread.join()));
    Ok(result.expect("the scope returns only after its task"))
}

/// Maps `tasks` in parallel and keeps their order. Each free thread takes the next task, so a
/// list that starts with its longest tasks finishes evenly.
pub fn map_in_order<T: Sync, U: Send, E: Send>(
    tasks: &[T],
    work: impl Fn(&T) -> Result<U, E> + Sync,
) -> Result<Vec<U>, E> {
    let mut results = (tasks.iter().enumerate().par_bridge())
        .map(|(index, task)| Ok((index, work(task)?)))
        .collect::<Result<Vec<_>, E>>()?;
    results.sort_unstable_by_key(|(index, _)| *index);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_watcher_can_cancel_the_work() {
        let until_cancelled = |control: &Control| -> Result<(), Cancelled> {
            loop {
                control.check()?;
            }
        };
        assert_eq!(
            run(2, until_cancelled, Control::cancel).unwrap(),
            Err(Cancelled)
        );
    }

    #[test]
    fn results_keep_the_order_of_their_tasks() {
        let tasks: Vec<usize> = (0..1000).collect();
        let copy = |_: &Control| map_in_order(&tasks, |task| Ok::<_, Cancelled>(*task));
        assert_eq!(run(3, copy, |_| {}).unwrap().unwrap(), tasks);
    }

    #[test]
    #[should_panic(expected = "worker failed")]
    fn a_panic_reaches_the_caller_instead_of_hanging_it() {
        let _ = run(1, |_| panic!("worker failed"), |_| {});
    }
}
