//! Which of a source's entries a thread lacks.

use std::collections::HashSet;

use tieline_protocol::{
    ItemId, ItemsView, SessionId, ThreadId, Turn, TurnId,
    methods::{TurnsListParams, Vendor},
};
use tieline_store::{Reader, Result};
use tieline_transcripts::{Entry, is_written_by_tieline};

use super::filling::Origin;

pub struct News {
    vendor: Option<Vendor>,
    /// Nothing is new until the source has passed this anchor.
    tip: Option<String>,
    known: HashSet<TurnId>,
    /// The thread's last turn, if that is a copy from this source, which may have been writing it still.
    open: Option<TurnId>,
    /// The source's turns so far.
    seen: HashSet<TurnId>,
    is_taking: bool,
}

/// Where a thread ends, with respect to one source.
pub struct End {
    pub position: i64,
    pub open: Option<(TurnId, HashSet<ItemId>)>,
    /// Whether the source holds all that the thread has.
    pub is_held: bool,
}

/// The thread's last turns that are copies from `session`, newest first.
fn last_copies(
    reader: Reader<'_>,
    thread: &ThreadId,
    session: &SessionId,
    limit: u32,
) -> Result<impl Iterator<Item = Turn>> {
    let params = TurnsListParams {
        thread_id: thread.clone(),
        limit: Some(limit),
        items_view: Some(ItemsView::NotLoaded),
        ..Default::default()
    };
    Ok(reader
        .turns(&params)?
        .data
        .into_iter()
        .take_while(move |turn| turn.tieline.copied_from.as_ref() == Some(session)))
}

impl News {
    /// For a native session, or else for a mirror. There is none for a session that tieline began and never marked.
    /// `by_turns` passes the tip over, and takes each turn that the thread lacks.
    pub fn read(
        reader: Reader<'_>,
        thread: &ThreadId,
        native: Option<Origin>,
        by_turns: bool,
    ) -> Result<Option<(Self, End)>> {
        let known = reader.turn_positions(thread)?.into_iter().map(|(turn, _)| turn).collect();
        let mut news = Self { vendor: None, tip: None, known, open: None, seen: HashSet::new(), is_taking: false };
        let mut end = End { position: reader.last_position(thread)?, open: None, is_held: false };
        if let Some(Origin { vendor, agent, session, .. }) = native {
            let tip = reader.tips(thread)?.into_iter().find(|tip| tip.session == session);
            let Some((anchor, held)) = tip.and_then(|tip| Some((tip.anchor?, tip.position))) else { return Ok(None) };
            let mark = reader.marks(thread, &agent, i64::MAX)?.into_iter().next();
            let marked = mark
                .filter(|mark| mark.session == session && (by_turns || mark.anchor == anchor))
                .map(|mark| mark.position);
            end.is_held = held.or(marked) == Some(end.position);
            // The empty anchor is the end of an old rollout, wherever that is now.
            (news.vendor, news.tip) = (Some(vendor), Some(anchor).filter(|anchor| !by_turns && !anchor.is_empty()));
            news.open = last_copies(reader, thread, &session, 1)?.next().map(|turn| turn.id);
            end.open =
                news.open.clone().map(|turn| reader.item_ids(thread, &turn).map(|items| (turn, items))).transpose()?;
        }
        Ok(Some((news, end)))
    }

    fn lacks(&self, turn: &TurnId) -> bool {
        !self.known.contains(turn) && !self.vendor.is_some_and(|vendor| is_written_by_tieline(vendor, turn))
    }

    /// Takes every entry of the source, in order.
    pub fn admits(&mut self, entry: &Entry) -> bool {
        match entry {
            Entry::Turn(turn) if self.seen.insert(turn.id.clone()) => {
                self.is_taking = self.open.as_ref() == Some(&turn.id) || (self.tip.is_none() && self.lacks(&turn.id));
            }
            Entry::Anchor(anchor) => {
                self.tip.take_if(|tip| tip == anchor);
                return self.is_taking && self.tip.is_none();
            }
            _ => {}
        }
        self.is_taking
    }

    /// Whether the session was rewound in its own program, to before the tip, and has gone on another way.
    pub fn has_branched(&self) -> bool {
        self.tip.is_some() && self.seen.iter().any(|turn| self.lacks(turn))
    }

    /// The position of the first of the thread's last turns that are copies from the branch that `session` left.
    pub fn abandoned_from(&self, reader: Reader<'_>, thread: &ThreadId, session: &SessionId) -> Result<Option<i64>> {
        let first =
            last_copies(reader, thread, session, u32::MAX)?.take_while(|turn| !self.seen.contains(&turn.id)).last();
        first.map(|turn| reader.turn_position(thread, &turn.id)).transpose()
    }
}
