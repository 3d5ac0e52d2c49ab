//! A thread's stored checkpoints, laid against the files as they are now.

use std::{path::PathBuf, sync::Arc};

use tieline_agents::Context;
use tieline_protocol::{ThreadId, methods::ThreadChanges};
use tieline_store::Store;
use tieline_workspace::{Checkpoint, Rewind, Snapshots, root_of};

use super::board::may_have_written;
use crate::{Result, hub::blocking};

pub struct Files {
    pub store: Store,
    pub context: Arc<Context>,
    pub id: ThreadId,
    pub cwd: PathBuf,
}

impl Files {
    /// The checkpoints of the turns from a position on, and why they do not cover them if they do not.
    pub async fn checkpoints_from(&self, position: i64) -> Result<(Vec<Checkpoint>, Option<String>)> {
        let id = self.id.clone();
        let stored = self.store.read(move |reader| {
            let lacking = reader.first_without_checkpoint(&id, position, may_have_written)?;
            Ok((reader.checkpoints::<Checkpoint>(&id, position)?, lacking))
        });
        let (mut checkpoints, lacking) = stored.await?;
        let cwd = &self.cwd;
        let root = root_of(cwd);
        let elsewhere = checkpoints.extract_if(.., |checkpoint| Some(&checkpoint.root) != root.as_ref()).last();
        let missing = match (lacking, elsewhere) {
            (_, Some(other)) => Some(format!(
                "some of these turns worked in {}, which is not the thread's repository now",
                other.root.display()
            )),
            (Some(_), _) if root.is_none() => {
                Some(format!("{} is not in a git repository, so it has no checkpoints", cwd.display()))
            }
            (number, None) => {
                number.map(|number| format!("turn {number} may have changed files and has no checkpoint"))
            }
        };
        Ok((checkpoints, missing))
    }

    /// Works out the files without these checkpoints' changes. If it `writes` them, it gives what undoes that.
    pub async fn take_back(
        &self,
        checkpoints: Vec<Checkpoint>,
        writes: bool,
    ) -> Result<(ThreadChanges, Option<Checkpoint>)> {
        let Some(root) = checkpoints.first().map(|first| first.root.clone()) else { return Ok(Default::default()) };
        let (context, id, cwd) = (self.context.clone(), self.id.clone(), self.cwd.clone());
        let work = move || -> tieline_workspace::Result<_> {
            let snapshots = Snapshots::open(&context.home, &context.environment, &root)?;
            let rewind = Rewind::plan(&snapshots, id.as_str(), &checkpoints)?;
            Ok((rewind.changes(), writes.then(|| rewind.apply(&cwd)).transpose()?))
        };
        Ok(blocking(work).await??)
    }
}
