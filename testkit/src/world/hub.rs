//! The world's hub, seen through `tieline hub`.

use serde::Deserialize;

use super::World;

#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default)]
pub struct HubStatus {
    pub running: bool,
    pub pid: Option<u32>,
    pub version: Option<String>,
    pub clients: Option<u64>,
    pub threads: Option<u64>,
    pub turns: Option<u64>,
}

impl World {
    pub async fn hub_status(&self) -> HubStatus {
        let ran = self.run(["hub", "status", "--json"]).await;
        serde_json::from_str(&ran.stdout)
            .unwrap_or_else(|error| panic!("cannot read the hub's status: {error}: {ran:?}"))
    }

    pub async fn hub_pid(&self) -> u32 {
        self.hub_status().await.pid.expect("no hub is running")
    }

    /// Crashes the hub with SIGKILL, and waits until it is gone.
    pub async fn kill_hub(&self) {
        self.kill(self.hub_pid().await).await;
    }

    /// Runs `tieline hub stop`, and waits until the hub is gone.
    pub async fn stop_hub(&self) {
        let pid = self.hub_pid().await;
        self.run(["hub", "stop"]).await.success();
        self.gone(pid).await;
    }

    pub fn hub_log(&self) -> String {
        std::fs::read_to_string(self.tieline_home.join("hub.log")).unwrap_or_default()
    }
}
