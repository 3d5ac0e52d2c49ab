//! One side of a comparison: an app-server in a world of its own.

use testkit::{Client, Process, Thread, World, WorldBuilder, eventually, json};

pub struct Server {
    pub world: World,
    program: Program,
}

#[derive(Clone, Copy, PartialEq)]
enum Program {
    Tieline,
    Codex,
}

impl Server {
    pub async fn tieline() -> Self {
        Self::new(Program::Tieline, World::builder()).await
    }

    /// tieline with the replaying stand-in as its `claude`.
    pub async fn tieline_on_replay() -> Self {
        let builder = World::builder().env("XTASK", std::env::current_exe().unwrap());
        Self::new(Program::Tieline, builder.stub("claude", r#"exec "$XTASK" replay-claude -- "$@""#)).await
    }

    pub async fn codex() -> Self {
        Self::new(Program::Codex, World::builder()).await
    }

    async fn new(program: Program, builder: WorldBuilder) -> Self {
        Self { world: builder.unchecked().build().await, program }
    }

    /// Starts the server on stdio, and returns once it has answered `initialize`.
    pub async fn connect(&self) -> Client {
        match self.program {
            Program::Tieline => self.world.client().await,
            Program::Codex => self.world.codex_client().await,
        }
    }

    /// Ends the server, the hub and their agents, so that nothing of this run disturbs the next.
    pub async fn shut_down(&self, client: &Client) {
        client.close().await;
        client.exit_status().await;
        if self.program == Program::Tieline {
            self.world.stop_hub().await;
        }
        quiet(&self.world).await;
    }

    /// The processes that count: the front, the hub and the keepers but not the agents, or Codex itself.
    pub fn processes(&self) -> Vec<Process> {
        let counts = |process: &Process| match self.program {
            // The hub and the keepers may run under another name, such as that of /proc/self/exe.
            Program::Tieline => {
                process.name == "tieline" || matches!(process.args.first().map(String::as_str), Some("hub" | "keeper"))
            }
            Program::Codex => process.name == "codex",
        };
        let processes = Vec::from_iter(self.world.processes().into_iter().filter(counts));
        assert!(!processes.is_empty(), "the server's processes were not found");
        processes
    }
}

pub async fn quiet(world: &World) {
    eventually("every process to end", async || world.processes().is_empty()).await;
}

/// A thread with no sandbox, whose cost would be the agent's and not the server's.
pub async fn start_thread(client: &Client, model: &str) -> Thread {
    client.start_thread_with(model, json!({"sandbox": "danger-full-access", "approvalPolicy": "untrusted"})).await
}
