//! The record of a thread that has been filled from a file. Nothing in the file chooses what the thread may do.

use std::sync::Arc;

use tieline_agents::{Claude, Context};
use tieline_config::{ClientSettings, Program};
use tieline_protocol::{
    Error, ReadState, Settings, SettingsChange, Thread, ThreadStatus, TurnId, TurnStatus,
    methods::{ImportStatus, Vendor},
};
use tieline_store::{Record, Tip, Write};

use super::{
    filling::Filling,
    intake::{Folder, Intake},
};
use crate::{Result, catalog::Catalog, hub::Hub, thread::hold};

/// From the year 1 to 9999, so that every client can show a time.
const SECONDS: std::ops::RangeInclusive<i64> = -62_135_596_800..=253_402_207_200;

pub struct Publishing<'a> {
    pub hub: &'a Arc<Hub>,
    pub context: &'a Context,
    pub intake: &'a Intake,
}

impl Publishing<'_> {
    pub async fn publish(&self, filling: &Filling) -> Result<ImportStatus> {
        let (id, intake) = (filling.head.thread.id.clone(), self.intake);
        let _hold = if intake.held.as_ref() == Some(&id) { None } else { Some(hold(self.hub, &id).await?) };
        let existing = self.hub.store.read({
            let id = id.clone();
            move |reader| reader.record(&id)
        });
        let (mut record, status) = match existing.await? {
            None => (self.new_record(filling, &intake.folder)?, ImportStatus::Imported),
            Some(record) if !filling.is_draft() => {
                (record, if filling.has_grown { ImportStatus::Updated } else { ImportStatus::Skipped })
            }
            // What the user has done to it in the list stays.
            Some(record) if record.state.indexed_only && intake.transcript.vendor().is_some() => {
                (record, ImportStatus::Imported)
            }
            Some(record) if record.state.indexed_only => {
                (self.new_record(filling, &intake.folder)?, ImportStatus::Imported)
            }
            // It stays in its project, wherever the import is run.
            Some(record) if intake.replace || filling.head.spawned_in.is_some() => {
                (self.new_record(filling, &Folder::Fixed(record.thread.cwd))?, ImportStatus::Replaced)
            }
            Some(_) => return Ok(ImportStatus::Skipped),
        };
        if let Some(last) = filling.last_turn.as_ref().filter(|_| intake.transcript.vendor().is_some()) {
            record.state.unfinished_copy = (last.status != TurnStatus::Completed).then(|| last.id.clone());
        }
        if record.thread.name.is_none() {
            record.thread.name = self.name(filling);
        }
        if status != ImportStatus::Skipped {
            self.bring_up_to_date(&mut record, filling);
        }
        let mut writes = Vec::from_iter(filling.is_draft().then(|| Write::Publish { draft: filling.into.clone() }));
        writes.push(Write::Record(Box::new(record)));
        if filling.is_draft() {
            let earlier = filling.head.sessions.iter().filter(|tip| tip.anchor.is_some()).map(|tip| Tip {
                session: tip.id.clone(),
                anchor: tip.anchor.clone(),
                position: None,
            });
            writes.extend(earlier.chain(filling.tip.clone()).map(Write::Tip));
        }
        self.hub.store.write(&id, writes.into()).await?;
        Ok(status)
    }

    fn name(&self, filling: &Filling) -> Option<String> {
        self.intake.name.clone().filter(|_| filling.origin.is_some()).or(filling.head.thread.name.clone())
    }

    fn bring_up_to_date(&self, record: &mut Record, filling: &Filling) {
        let Record { thread, state, .. } = record;
        (state.begun, state.indexed_only) = (true, false);
        if thread.preview.is_empty() {
            thread.preview.clone_from(&filling.head.thread.preview);
        }
        // Codex locks a thread that is in use, so it can go on in place. Claude Code does not, so its session is forked.
        if let Some(origin) =
            filling.origin.as_ref().filter(|origin| origin.holds_all && origin.vendor == Vendor::Codex)
        {
            state.own_sessions.insert(origin.agent.clone(), origin.session.clone());
            // A thread that the user only syncs is still Codex's own, and goes on with the settings that it had there.
            state.ran_elsewhere |= matches!(self.intake.folder, Folder::Own);
        }
        if let Some(last_ms) =
            filling.last_ms.filter(|ms| ms / 1000 > thread.updated_at && SECONDS.contains(&(ms / 1000)))
        {
            (thread.updated_at, thread.recency_at) = (last_ms / 1000, Some(last_ms / 1000));
            (record.updated_ms, record.recency_ms) = (last_ms, last_ms);
        }
        record.read_state = ReadState { first_unread: None, revision: format!("imported:{}", TurnId::generate()) };
    }

    fn new_record(&self, filling: &Filling, folder: &Folder) -> Result<Record> {
        let mut thread = Thread {
            ephemeral: false,
            status: ThreadStatus::NotLoaded,
            turns: Vec::new(),
            ..filling.head.thread.clone()
        };
        thread.rest.remove("path");
        thread.name = self.name(filling);
        thread.cwd = match folder {
            Folder::Fixed(folder) => folder.clone(),
            Folder::Own if thread.cwd.is_absolute() => thread.cwd,
            Folder::OwnIfThere if thread.cwd.is_absolute() && thread.cwd.is_dir() => thread.cwd,
            Folder::Own | Folder::OwnIfThere => self.context.cwd.clone(),
        };
        for time in [&mut thread.created_at, &mut thread.updated_at].into_iter().chain(&mut thread.recency_at) {
            *time = if SECONDS.contains(time) { *time } else { 0 };
        }
        if let Some(last) = filling.last_turn.as_ref().filter(|_| thread.model.is_none()) {
            (thread.model, thread.tieline.agent) = (Some(last.tieline.model.clone()), last.tieline.agent.clone());
        }
        let settings = self.settings(&mut thread)?;
        Ok(Record { archived: filling.head.archived || self.intake.archived, ..Record::new(thread, settings) })
    }

    /// The user's defaults for a new thread, with the thread's own model if that still leads to its agent.
    fn settings(&self, thread: &mut Thread) -> Result<Settings> {
        let (catalog, cwd) = (Catalog::load(self.hub, self.context)?, thread.cwd.clone());
        let model = match (thread.model.take().unwrap_or_default(), thread.tieline.agent.as_str()) {
            (model, _) if catalog.owner(&model) == thread.tieline.agent => model,
            (_, "codex") => String::new(),
            (_, agent) if agent == "claude" || catalog.has(Program::Claude) => Claude::DEFAULT_MODEL.to_owned(),
            _ => String::new(),
        };
        let agent = catalog.agent(&catalog.owner(&model))?;
        if thread.model_provider.is_empty() || *agent.id() != thread.tieline.agent {
            thread.model_provider.clone_from(&agent.capabilities().provider);
        }
        let defaults = ClientSettings::load(&self.hub.home, &self.context.environment)?
            .thread_defaults()
            .map_err(Error::invalid)?;
        let mut settings = Settings {
            cwd: cwd.clone(),
            model: model.clone(),
            model_provider: thread.model_provider.clone(),
            ..Settings::default()
        };
        settings.apply(&SettingsChange { model: None, effort: thread.reasoning_effort.clone(), ..defaults }, &cwd);
        (thread.model, thread.tieline.agent) = (Some(model), agent.id().clone());
        Ok(settings)
    }
}
