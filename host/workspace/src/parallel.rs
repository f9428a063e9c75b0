//! Thread pools for file operations.

use std::io;

const MAX_THREADS: usize = 8;

/// Runs `work` with a rayon pool of its own, unless it is in one already. In the global pool, a large or blocked project
/// would delay all others.
pub fn run_in_pool<T: Send>(work: impl FnOnce() -> io::Result<T> + Send) -> io::Result<T> {
    if rayon::current_thread_index().is_some() {
        return work();
    }
    let thread_count = std::thread::available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().map_err(io::Error::other)?.install(work)
}
