//! What every long computation shares: threads, cancellation, progress and random streams.

mod pool;
mod random;

pub use pool::{Cancelled, Control, PoolError, map_in_order, run};
pub use random::Stream;
