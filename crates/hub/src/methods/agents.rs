//! Each agent's models, or what keeps it from working.

use futures_util::future::join_all;
use tieline_agents::Agent;
use tieline_config::Program;
use tieline_protocol::{
    AgentId, Error, Settings,
    methods::{AgentEntry, AgentListParams, AgentListResponse},
};

use crate::{Result, catalog::Catalog, client::Client, hub::Hub};

pub async fn list(hub: &Hub, client: &Client, params: AgentListParams) -> Result<AgentListResponse> {
    let (context, catalog) = (&client.context, Catalog::load(hub, &client.context)?);
    let cwd = context.cwd.join(params.cwd.unwrap_or_default());
    let mut defaults = Settings { cwd: cwd.clone(), ..Settings::default() };
    defaults.apply(&catalog.client_settings(client, &cwd)?.thread_defaults().map_err(Error::invalid)?, &cwd);

    let available = catalog.available();
    let mut agents = join_all(available.iter().map(async |agent| match agent.models(context).await {
        Ok(mut models) => {
            models.retain(|model| !model.hidden);
            let problem = if params.check_logins { agent.login_problem(context).await } else { None };
            let syncs = catalog.config.gateways.get(agent.id().as_str()).is_some_and(|gateway| gateway.sync.is_some());
            AgentEntry { id: agent.id().clone(), models, problem, lacks: agent.capabilities().lacks.to_vec(), syncs }
        }
        Err(error) => unusable(agent.id(), error.message),
    }))
    .await;
    let built_in = [(hub.agents.claude.id(), Program::Claude), (hub.agents.codex.id(), Program::Codex)];
    for (index, (id, program)) in built_in.into_iter().enumerate() {
        if let Err(missing) = context.environment.program(program) {
            agents.insert(index.min(agents.len()), unusable(id, missing));
        }
    }
    Ok(AgentListResponse { agents, default_agent: catalog.owner(&defaults.model), defaults })
}

fn unusable(id: &AgentId, problem: String) -> AgentEntry {
    AgentEntry { id: id.clone(), models: Vec::new(), problem: Some(problem), lacks: Vec::new(), syncs: false }
}
