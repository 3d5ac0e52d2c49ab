// Opening connections, and the extension's own client.

import { execFile } from "node:child_process";
import { promisify } from "node:util";
import * as vscode from "vscode";
import type { HubEvent, Method, ParamsOf, ResultOf } from "../../../web/src/protocol";
import { version } from "../package.json";
import { folders } from "./folders";
import { environment, findTieline, settings } from "./launch";
import { type Link, type Listener, type Message, openLink } from "./link";
import { Refusal } from "./refusal";
import type { Tokens } from "./tokens";
import { answerCall, specsOf, type ToolCall, validEntries } from "./tools";

export const ORIGINATOR = "tieline-vscode";
const DELTAS = ["agentMessage/delta", "plan/delta", "reasoning/summaryTextDelta", "reasoning/textDelta"];

interface Client {
  link: Link;
  calls: Map<number, (answer: Message) => void>;
}

export class Hub {
  private readonly links = new Set<Link>();
  private readonly events = new vscode.EventEmitter<HubEvent | { method: "closed" | "opened" }>();
  private client?: Promise<Client>;
  private lastId = 0;
  /** The notifications to the extension's own client, `closed` at its end, and `opened` for any new connection. */
  readonly onEvent = this.events.event;

  constructor(
    private readonly tokens: Tokens,
    private readonly output: vscode.LogOutputChannel,
  ) {}

  tools = (report: (fault: string) => void = () => {}) => validEntries(settings().get("tools"), report);

  /** Threads that start through it get the user's tools, and it answers their calls. */
  async open({ onMessage, onClose }: Omit<Listener, "log">): Promise<Link> {
    const [first] = folders();
    if (!first) throw new Refusal("no-folder", "A thread works in a folder, and this window has none.");
    if (!vscode.workspace.isTrusted) {
      throw new Refusal(
        "untrusted",
        "Agents run commands and edit files, so they wait until you trust this workspace.",
      );
    }
    const launch = {
      executable: await findTieline(),
      cwd: first.path,
      env: environment(),
      tokens: await this.tokens.encoded(),
    };
    this.output.info(`starting ${launch.executable} app-server in ${launch.cwd}`);
    const link = openLink(launch, {
      log: (text) => this.output.warn(text),
      onMessage: async (message, line) => {
        if (message.method !== "item/tool/call") return onMessage(message, line);
        const call = message.params as ToolCall;
        this.output.info(`thread ${call.threadId} calls the tool ${call.tool}`);
        link.send({ id: message.id, result: await answerCall(this.tools(), call, vscode.commands.executeCommand) });
      },
      onClose: () => {
        this.links.delete(link);
        onClose();
      },
    });
    this.links.add(link);
    this.events.fire({ method: "opened" });
    const send = (message: Message) => {
      if (message.method) this.output.debug(`calling ${message.method}`);
      link.send(message.method === "thread/start" ? this.withTools(message) : message);
    };
    return { ...link, send };
  }

  async call<M extends Method>(method: M, params: ParamsOf<M>): Promise<ResultOf<M>> {
    this.client ??= this.connect().catch((error) => {
      this.client = undefined;
      throw error;
    });
    return this.ask(await this.client, method, params);
  }

  /** It starts no hub, so that a window that only lies open does not undo `tieline hub stop`. */
  async isRunning(): Promise<boolean> {
    if (this.links.size > 0) return true;
    if (!vscode.workspace.isTrusted || folders().length === 0) return false;
    const { stdout } = await promisify(execFile)(await findTieline(), ["hub", "status", "--json"], { cwd: "/" });
    return JSON.parse(stdout).running;
  }

  /** Whoever had a connection opens another, with the settings and tokens of now. */
  closeAll = () => {
    for (const link of this.links) link.close();
  };

  private withTools(start: Message): Message {
    const dynamicTools = specsOf(this.tools((fault) => vscode.window.showWarningMessage(fault)));
    return dynamicTools.length > 0 ? { ...start, params: { ...(start.params as object), dynamicTools } } : start;
  }

  private async connect(): Promise<Client> {
    const calls: Client["calls"] = new Map();
    const link = await this.open({
      onMessage: (message) =>
        message.method ? this.events.fire(message as HubEvent) : calls.get(message.id ?? 0)?.(message),
      onClose: () => {
        this.client = undefined;
        this.events.fire({ method: "closed" });
      },
    });
    const optOutNotificationMethods = [...DELTAS, "commandExecution/outputDelta"].map((name) => `item/${name}`);
    await this.ask({ link, calls }, "initialize", {
      clientInfo: { name: ORIGINATOR, version },
      capabilities: { experimentalApi: true, optOutNotificationMethods },
      tieline: { keepTurns: true },
    }).catch((error) => {
      link.close();
      throw error;
    });
    return { link, calls };
  }

  private ask<M extends Method>({ link, calls }: Client, method: M, params: ParamsOf<M>): Promise<ResultOf<M>> {
    const id = ++this.lastId;
    return new Promise((resolve, reject) => {
      calls.set(id, ({ result, error }) => {
        calls.delete(id);
        if (error) reject(new Error(error.message));
        else resolve(result as ResultOf<M>);
      });
      link.send({ id, method, params });
    });
  }
}
