//! Keeps a Mac from idle sleep while Claude works, because sleep breaks its connection to the model.

use std::{path::PathBuf, sync::Arc};

use crate::{Child, Context};

pub struct Wakefulness {
    context: Arc<Context>,
    /// There is none unless the user has asked for this and the system has the program.
    caffeinate: Option<PathBuf>,
    held: Option<Child>,
}

impl Wakefulness {
    /// Searches `PATH`, so call it off the runtime.
    pub fn new(context: &Arc<Context>, is_wanted: bool) -> Self {
        let caffeinate = is_wanted.then(|| context.environment.executables("caffeinate").next()).flatten();
        Self { context: context.clone(), caffeinate, held: None }
    }

    pub fn hold(&mut self, is_working: bool) {
        match &self.caffeinate {
            Some(program) if is_working && self.held.is_none() => {
                let variables = self.context.environment.variables();
                let child = Child::spawn(&self.context, program, &["-i"], variables, self.context.home.path());
                self.held = child.ok().map(|(child, _)| child);
            }
            Some(_) if !is_working => self.held = None,
            _ => {}
        }
    }
}
