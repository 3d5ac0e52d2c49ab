//! A small project, and threads in which both agents have worked on it.

use testkit::{Client, Ran, Thread, World, bash, edit, json, read, say, think};

const LIMITER: &str = "export class Limiter {
  private tokens: number;
  private last = Date.now();

  constructor(private rate: number, private burst: number) {
    this.tokens = burst;
  }

  take(now = Date.now()): boolean {
    this.tokens += ((now - this.last) / 1000) * this.rate;
    this.last = now;
    if (this.tokens < 1) return false;
    this.tokens -= 1;
    return true;
  }
}
";
const UNCAPPED: &str = "    this.tokens += ((now - this.last) / 1000) * this.rate;";
const CAPPED: &str = "    const earned = ((now - this.last) / 1000) * this.rate;
    this.tokens = Math.min(this.burst, this.tokens + earned);";
const TESTS: &str = r#"ok() { printf '\033[32m✓\033[0m %s\n' "$1"; }
ok 'starts with a full bucket'
ok 'refuses when the bucket is empty'
ok 'refills at the given rate'
grep -q Math.min src/limiter.ts || { printf '\033[31m✗\033[0m never holds more than the burst\n'; exit 1; }
ok 'never holds more than the burst'
"#;
const EXPLANATION: &str = r#"## How the limiter works

It is a **token bucket**. Tokens arrive at a rate $r$, the bucket holds at most $b$, and each request takes one:

$$
T_{n+1} = \min(b,\; T_n + r\,\Delta t) - 1
$$

```mermaid
flowchart LR
  A[Request] --> B[Refill]
  B --> C{Token left?}
  C -->|yes| D[Allow]
  C -->|no| E[Refuse]
```

| Setting | Meaning | Usual value |
| --- | --- | ---: |
| `rate` | Requests a second, over time | 10 |
| `burst` | Requests at once, after a pause | 50 |

```ts
const limiter = new Limiter(10, 50);
if (!limiter.take()) return new Response("Slow down", { status: 429 });
```
"#;

pub async fn play(world: &World) {
    let limiter = world.write("src/limiter.ts", LIMITER);
    world.write("test.sh", TESTS);
    let commit =
        "git init -qb main && git add -A && git -c user.name=Demo -c user.email=demo@example.test commit -qm Start";
    Ran::of(&mut world.command("sh", ["-c", commit])).await.success();
    let client = world.connect(&mut world.tieline(["app-server"]));
    client.initialize(json!({"tieline": {"titles": false, "keepTurns": true}})).await;

    let agents = client.call("tieline/agent/list", json!({})).await;
    let codex_model = agents["agents"][1]["models"][0]["model"].as_str().expect("Codex lists its models");

    world
        .anthropic
        .script([say("Keep one `Limiter` for each API key in a `Map`, and drop those whose bucket is full again.")]);
    named(&client, "opus", "Limit each API key").await.run_turn("How would we limit each API key by itself?").await;

    world.openai.script([say(EXPLANATION).usage(9_400, 310)]);
    named(&client, codex_model, "Explain the rate limiter").await.run_turn("How does the rate limiter work?").await;

    world.anthropic.script([
        think("A flood after a quiet spell suggests that the bucket has no ceiling.").and(read(&limiter)),
        edit(&limiter, UNCAPPED, CAPPED),
        bash("sh test.sh"),
        say("An idle client went on earning tokens, so its next burst had no limit. `src/limiter.ts:11` now caps the \
             bucket at `burst`, and all four tests pass.")
        .usage(48_200, 540),
    ]);
    let thread = named(&client, "sonnet", "Fix bursts after an idle spell").await;
    thread.run_turn("After a quiet minute the limiter lets hundreds of requests through. Why? Please fix it.").await;
    world.openai.script([say("The cap is right. One case is left: if the clock steps **backwards**, `earned` is \
                              negative and drains the bucket. `performance.now()` would rule that out.")
    .usage(31_600, 120)]);
    thread.start_turn_with("A second opinion, please.", json!({"model": codex_model})).await.completed().await;
    client.close().await;
}

async fn named(client: &Client, model: &str, name: &str) -> Thread {
    let thread =
        client.start_thread_with(model, json!({"sandbox": "workspace-write", "approvalPolicy": "on-request"})).await;
    thread.call("thread/name/set", json!({"name": name})).await;
    thread
}
