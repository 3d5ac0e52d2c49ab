//! History in the forms that other programs and models read.
//!
//! A [`Handoff`] is a thread's past, cut to a budget, for a model whose own session lacks it. [`HandoffBuilder`] makes one.

pub mod claude_tools;
mod handoff;
mod retell;

pub use handoff::{Handoff, HandoffBuilder, Passage, READ_TOOL, Role, as_data};
pub use retell::{Detail, retell};
