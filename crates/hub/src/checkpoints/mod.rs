//! Recording, beside each turn and never in its way, what it does to a working tree that others may share.

mod board;
mod files;
mod recording;

use std::{
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, Weak},
};

use board::Board;
pub use board::Pen;
pub use files::Files;
pub use recording::Recording;
use tieline_agents::Context;
use tieline_protocol::ThreadId;
use tieline_workspace::root_of;

use crate::registry::lock;

/// The working trees that loaded threads work in.
#[derive(Default)]
pub struct Boards(Mutex<HashMap<PathBuf, Weak<Board>>>);

impl Boards {
    /// `None` outside git.
    pub fn pen(&self, context: &Arc<Context>, thread: ThreadId, cwd: &Path) -> Option<Pen> {
        let (root, mut boards) = (root_of(cwd)?, lock(&self.0));
        boards.retain(|_, board| board.strong_count() > 0);
        let board = boards
            .get(&root)
            .and_then(Weak::upgrade)
            .unwrap_or_else(|| Arc::new(Board::new(context.clone(), root.clone())));
        boards.insert(root, Arc::downgrade(&board));
        Some(Pen { board, thread })
    }
}
