//! History in the forms that other programs and models read.
//!
//! [`Handoff`] is a thread's past, cut to a budget, for a model whose own session lacks it.

mod handoff;

pub use handoff::{Handoff, Passage, Role};
