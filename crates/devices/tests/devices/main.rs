//! The same seeded kernels and transfers on every back end. See `bench` for how a back end is chosen.

mod bench;
#[allow(dead_code, reason = "it also has what only the CPU's tests need")]
#[path = "../../../backends/tests/backends/bodies.rs"]
mod bodies;
mod case;
mod differential;
mod families;
mod queues;
#[path = "../../../backends/tests/backends/random.rs"]
mod random;
mod recurrences;
mod reference;
mod tools;
